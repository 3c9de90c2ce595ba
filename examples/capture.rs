//! Embeds the runtime without Node: captures one turn, waits until Musubi has it, and stops.
//!
//! Run it with `cargo run --example capture`. It talks only to a stand-in that it starts.

use std::error::Error;
use std::sync::Arc;

use clawherd::api::{Configure, Event, Plugin, Role, TurnEnded, TurnMessage};
use clawherd::{Host, Runtime, Stop};
use clawherd_sandbox::musubi::{Musubi, Options};
use serde_json::json;

struct Terminal;

impl Host for Terminal {
    fn notify(&self, event: Event) {
        if let Event::Log { message, .. } = event {
            println!("log: {message}");
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (musubi, state_dir) = (Musubi::start(Options::default()), tempfile::tempdir()?);
    let runtime = Runtime::start(state_dir.path(), Arc::new(Terminal))?;

    let config = json!({
        "core": {"baseUrl": musubi.url(), "token": musubi.token("me/assistant")},
        "presence": {"defaultId": "me/assistant"},
    });
    runtime.call(Configure::new(Plugin::Musubi, config)).await?;

    let messages = vec![
        TurnMessage::new(Role::User, "Where is the spare key?"),
        TurnMessage::new(Role::Assistant, "Under the blue pot."),
    ];
    let captured = runtime.call(TurnEnded { messages: Some(messages), ..TurnEnded::default() }).await?;
    println!("committed: {captured:?}");

    runtime.stop(Stop::AfterDelivering);
    let rows = musubi.rows();
    println!("in Musubi: {:?}", rows.first().ok_or("the turn was not delivered")?.content);
    Ok(())
}

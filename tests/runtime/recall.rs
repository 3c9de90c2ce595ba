use clawherd::api::*;
use clawherd_sandbox::{Effect, Fault};
use serde_json::json;

use crate::support::*;

fn recalling() -> World {
    let mut world = World::new();
    world.seed("rin/main/episodic", "The spare key is under the <b>blue</b> pot");
    world.reconfigure(|config| config["recall"] = json!({"enabled": true}));
    world
}

fn asking(prompt: &str) -> Recall {
    Recall {
        caller: Caller { agent_id: Some("rin".into()), ..Caller::default() },
        prompt: prompt.into(),
        trigger: None,
    }
}

#[test]
fn recalled_text_is_escaped_and_never_captured_again() {
    let world = recalling();
    let block = world.call(asking("Where is the spare key?")).unwrap();
    assert!(block.starts_with("<musubi_memory>\n") && block.contains("the &lt;b&gt;blue&lt;/b&gt; pot\n"), "{block}");

    let words = "Where is it?\n```json\n{\"a\": [1]}\n```";
    let wrapped =
        format!("{block}\n\n[Sat 2027-01-02 11:00 UTC] Sender: ⟦openclaw:ctx⟧\n```json\n{{\"id\":7}}\n```\n\n{words}");
    world.call(said("1", &wrapped, &format!("I recall:\n{block}\nOutside.")));
    until("it is delivered", || world.musubi.row_count() == 2);
    assert_eq!(world.musubi.rows()[1].content, format!("User:\n{words}\n\nAssistant:\nI recall:\nOutside."));
}

#[test]
fn recall_asks_nothing_where_it_is_not_wanted() {
    let mut world = recalling();
    world.reconfigure(|config| config["capture"] = json!({"skipSessionKeys": ["*:private"]}));
    let as_caller = |change: fn(&mut Caller)| {
        let mut recall = asking("spare key");
        change(&mut recall.caller);
        recall
    };
    for recall in [
        as_caller(|caller| caller.incognito = true),
        as_caller(|caller| caller.agent_id = Some("unmapped".into())),
        as_caller(|caller| caller.session_key = Some("agent:rin:private".into())),
        asking("[OpenClaw heartbeat poll]"),
        asking(" "),
    ] {
        assert_eq!(world.call(recall), None);
    }
    world.reconfigure(|config| config["recall"] = json!({}));
    assert_eq!((world.call(asking("spare key")), world.routes()), (None, vec![]));
}

#[test]
fn a_core_that_hangs_holds_up_one_prompt_and_not_the_next() {
    let world = recalling();
    world.musubi.inject(Fault::new(Effect::Hang));
    assert_eq!([(); 3].map(|()| world.call(asking("spare key"))), [None, None, None]);
    assert_eq!((world.sent("retrieve"), world.actor("musubi").counters["recallFailed"]), (1, 1));
}

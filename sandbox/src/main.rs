//! Runs the sandbox for JavaScript tests, the demo and benchmarks.

use std::io;
use std::time::Duration;

use clap::Parser;
use clawherd_sandbox::admin::Sandbox;
use clawherd_sandbox::musubi::Options;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

/// Starts every stand-in on a free loopback port, prints their addresses as one JSON line, and runs until stdin closes.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Lift Musubi's rate limits
    #[arg(long)]
    no_quotas: bool,
    /// Time added to each Musubi request
    #[arg(long, value_name = "N", default_value_t = 0)]
    latency_ms: u64,
    /// Time added for each captured item
    #[arg(long, value_name = "N", default_value_t = 0)]
    item_cost_ms: u64,
    /// Length of a rate-limit window
    #[arg(long, value_name = "N", default_value_t = 60_000)]
    window_ms: u64,
    /// Serve Musubi over TLS, under a new CA
    #[arg(long)]
    tls: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let arguments = Arguments::parse();
    let mut terminate = signal(SignalKind::terminate())?;
    let sandbox = Sandbox::start(Options {
        quotas: !arguments.no_quotas,
        window: Duration::from_millis(arguments.window_ms),
        latency: Duration::from_millis(arguments.latency_ms),
        item_cost: Duration::from_millis(arguments.item_cost_ms),
        tls: arguments.tls,
    });
    println!("{}", sandbox.addresses());

    // A plain thread, because the runtime would wait for its own blocked read before it let us exit.
    let (closed, stdin_closed) = oneshot::channel();
    std::thread::spawn(move || closed.send(io::copy(&mut io::stdin(), &mut io::sink())));
    tokio::select! {
        _ = stdin_closed => {}
        _ = terminate.recv() => {}
    }
    Ok(())
}

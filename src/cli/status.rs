use std::fmt::Write;
use std::process::ExitCode;

use super::table::table;
use super::{Failure, Session};
use crate::api::{ActorStatus, GetStatus, Health, Problem, QueueStatus, Status, name_of};
use crate::protocols::text::{age, ago, counted, printable};

pub fn show(session: &Session) -> Result<ExitCode, Failure> {
    let status = match session.call(GetStatus) {
        Err(failure @ Failure::Unreachable(..)) => unreachable(&failure),
        status => status?,
    };
    session.print(&status, render)?;
    Ok(ExitCode::from(status.state as u8))
}

/// A runtime that does not answer is down, in the same shape as any other answer.
fn unreachable(failure: &Failure) -> Status {
    let next = "start the Gateway, or pass its --state-dir or --profile; if it runs, see: openclaw gateway call clawherd.status".to_owned();
    Status {
        state: Health::Down,
        version: crate::VERSION.to_owned(),
        pid: 0,
        now_ms: crate::clock::now(),
        uptime_ms: 0,
        problems: vec![Problem { path: "root".to_owned(), message: failure.to_string(), next }],
        actors: Vec::new(),
        sessions: 0,
    }
}

fn render(status: &Status) -> String {
    let mut text = format!("clawherd {} is {}", status.version, name_of(status.state));
    if !status.actors.is_empty() {
        let rows = status.actors.iter().map(|actor| row(status, actor));
        let actors = table(["ACTOR", "STATE", "RESTARTS", "LAST SUCCESS", "QUEUE", "NOTE"], rows);
        let _ = write!(text, " (pid {}, up {})\n\n{actors}", status.pid, age(status.uptime_ms));
    }
    let hooks = status.actors.iter().flat_map(|actor| &actor.last_fired_at_ms);
    let fired = |at: &Option<u64>| at.map_or("never".to_owned(), |at| ago(at, status.now_ms));
    let hooks: Vec<_> = hooks.map(|(hook, at)| [hook.clone(), fired(at)]).collect();
    if !hooks.is_empty() {
        let _ = write!(text, "\n{}", table(["GATE", "LAST FIRED"], hooks));
    }
    for Problem { path, message, next } in &status.problems {
        let _ = write!(text, "\n{}: {}\n  next: {}\n", printable(path), printable(message), printable(next));
    }
    text
}

fn row(status: &Status, actor: &ActorStatus) -> [String; 6] {
    let depth = std::iter::successors(actor.parent.as_ref(), |path| status.actor(path)?.parent.as_ref()).count();
    let ago = |at: u64| ago(at, status.now_ms);
    let last_error =
        actor.last_error.as_ref().map(|error| format!("last error {}: {}", ago(error.at_ms), error.message));
    let counters =
        || actor.counters.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", ");
    let note = match (&actor.detail, &actor.next) {
        _ if actor.path == "sessions" => counted(status.sessions as u64, "session"),
        // A problem is spelt out below the table.
        (_, Some(_)) => counters(),
        (Some(activity), None) => activity.clone(),
        (None, None) => [counters(), last_error.unwrap_or_default()].join("; ").trim_matches([';', ' ']).to_owned(),
    };
    [
        format!("{}{}", "  ".repeat(depth), actor.path),
        name_of(actor.state),
        actor.restarts.to_string(),
        actor.last_success_at_ms.map_or_else(|| "-".to_owned(), ago),
        actor.queue.as_ref().map(queue).unwrap_or_default(),
        note,
    ]
}

fn queue(queue: &QueueStatus) -> String {
    let oldest = queue.oldest_age_ms.map(|ms| format!(", oldest {}", age(ms))).unwrap_or_default();
    let blocked = if queue.blocked > 0 { format!(", {} blocked", queue.blocked) } else { String::new() };
    format!("{}{oldest}{blocked}", queue.depth)
}

//! A world with a Capsule stand-in beside it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

use clawherd::api::*;
use clawherd_sandbox::capsule::{Capsule, Policy, TOKEN};
use serde_json::{Value, json};

use crate::support::World;

pub const SESSION: &str = "agent:main:s";
pub const ALLOW: Verdict = Verdict::Allow { params: None };

pub struct Guarded {
    pub world: World,
    pub capsule: Capsule,
}

impl std::ops::Deref for Guarded {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Guarded {
    pub fn new(settings: &str, config: Value) -> Self {
        let guarded = Self { world: World::with(settings), capsule: Capsule::start() };
        guarded.call(guarded.capsule_offer(config));
        guarded
    }

    pub fn capsule_offer(&self, changes: Value) -> Configure {
        let mut config = json!({"endpoint": self.capsule.url(), "token": TOKEN, "user": "ada"});
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        Configure { env: Default::default(), ..Configure::new(Plugin::Capsule, config) }
    }

    pub fn policy(&self, containing: &str, verdict: Value) {
        self.capsule.add_policy(Policy { hook: None, containing: containing.into(), verdict });
    }

    pub fn asked(&self, route: &str) -> usize {
        self.capsule.requests().iter().filter(|seen| seen.route == route).count()
    }
}

pub fn firing(event: Value, context: Value) -> Firing {
    let caller = Caller { agent_id: Some("main".into()), session_key: Some(SESSION.into()), incognito: false };
    Firing { caller, event: event.into(), context: context.into() }
}

pub fn judge(hook: GateHook, event: Value, context: Value) -> Judge {
    Judge { hook, firing: firing(event, context), deadline_ms: in_ms(30_000), is_stop: false }
}

pub fn in_ms(ms: u64) -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 + ms
}

/// A tool call with an id of its own.
pub fn call_of(tool: &str, params: Value) -> Judge {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let context =
        json!({"toolName": tool, "runId": "run", "toolCallId": CALLS.fetch_add(1, Ordering::Relaxed).to_string()});
    judge(GateHook::BeforeToolCall, json!({"toolName": tool, "params": params}), context)
}

pub fn exec(command: &str) -> Judge {
    call_of("exec", json!({"command": command}))
}

#[track_caller]
pub fn reason(verdict: Verdict) -> String {
    let Verdict::Block { reason } = verdict else { panic!("not blocked: {verdict:?}") };
    reason
}

pub fn decisions(world: &World) -> Vec<Decision> {
    world.call(ListDecisions { limit: 1000, outcome: None })
}

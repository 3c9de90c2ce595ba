//! The one way back to Node. Whatever gathers before Node's next turn crosses in one call.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clawherd::api::{Error, Event, LogLevel};
use clawherd::{Host, Pong};
use napi::Status;
use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use serde::Serialize;

/// Log lines kept while Node is blocked. Answers are bounded by the requests that Node made.
const MAX_WAITING_LOGS: usize = 1000;

/// Weak, or a CLI command would never exit.
type Doorbell = ThreadsafeFunction<(), (), String, Status, false, true>;

pub struct Outbound {
    tray: Arc<Tray>,
    doorbell: Doorbell,
}

#[derive(Default)]
struct Tray(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    /// JSON values, each followed by a comma.
    json: String,
    logs: usize,
    pong: Option<Pong>,
    rung: bool,
}

#[derive(Serialize)]
struct Answer<T> {
    id: u32,
    #[serde(flatten)]
    answer: Result<T, Error>,
}

impl Outbound {
    pub fn new(receive: Function<String, ()>) -> napi::Result<Self> {
        let tray = Arc::<Tray>::default();
        let on_node = tray.clone();
        let doorbell =
            receive.build_threadsafe_function().weak::<true>().build_callback(move |_| Ok(on_node.take()))?;
        Ok(Self { tray, doorbell })
    }

    pub fn answer<T: Serialize>(&self, id: u32, answer: Result<T, Error>) {
        let json = to_json(&Answer { id, answer });
        self.put(|contents| contents.json.extend([&json, ","]));
    }

    pub fn take(&self) -> String {
        self.tray.take()
    }

    fn put(&self, add: impl FnOnce(&mut Contents)) {
        let mut contents = self.tray.lock();
        add(&mut contents);
        if !std::mem::replace(&mut contents.rung, true) {
            drop(contents);
            self.doorbell.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }
}

impl Host for Outbound {
    fn notify(&self, event: Event) {
        self.put(|contents| {
            let is_log = matches!(event, Event::Log { .. });
            contents.logs += usize::from(is_log);
            if !is_log || contents.logs <= MAX_WAITING_LOGS {
                contents.json.extend([&to_json(&event), ","]);
            }
        });
    }

    /// Answered when Node next empties the tray.
    fn ping(&self, pong: Pong) {
        self.put(|contents| contents.pong = Some(pong));
    }
}

impl Tray {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> String {
        let Contents { mut json, logs, .. } = std::mem::take(&mut *self.lock());
        if logs > MAX_WAITING_LOGS {
            let message = format!("{} log lines were dropped while Node was busy", logs - MAX_WAITING_LOGS);
            json += &to_json(&Event::Log { level: LogLevel::Warn, message });
        }
        format!("[{}]", json.trim_end_matches(','))
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("API values serialise")
}

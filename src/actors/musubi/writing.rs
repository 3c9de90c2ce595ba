//! Storing a memory on purpose, and sending a thought.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::agent::{Agent, invalid};
use crate::api::registry::NewItem;
use crate::api::{Error, ErrorCode};
use crate::protocols::delivery::Outcome;
use crate::protocols::http::NoReply;
use crate::protocols::musubi::memory::{Frozen, Memory, Receipt, hashed_key, usable_key};
use crate::protocols::musubi::tools::{self, within};
use crate::protocols::musubi::wire::{self, Accepted};
use crate::protocols::text::sha256_hex;
use crate::store::Store;
use crate::store::outbox::{Arrival, Enqueued, Fate};

/// How long the store tool waits before it settles for "queued".
const VERIFY_WAIT: Duration = Duration::from_millis(1500);

impl Agent {
    pub async fn store(&self, store: &Store, call_id: &str, arguments: tools::Store) -> Result<String, Error> {
        let deadline = Instant::now() + VERIFY_WAIT;
        let content_was_clean = self.clean(&arguments.content) == arguments.content;
        let key = self.enqueue(store, call_id, arguments).await?;
        let redacted = if content_was_clean { "" } else { " Credentials in it were replaced by [redacted]." };
        match await_fate(store, &self.id.queue(), &key, deadline, |_| false).await? {
            Fate::Delivered { receipt } => match Receipt::parse(&receipt) {
                Some(Receipt { object_id, archived: false }) => {
                    Ok(format!("Stored and verified: {}/{object_id} (key {key}).{redacted}", self.namespace()))
                }
                Some(Receipt { object_id, archived: true }) => Err(invalid(format!(
                    "it is the forgotten memory {object_id}, which stays archived; word it anew, under another key"
                ))),
                None => Err(invalid(format!("the memory with the key {key} was forgotten; use another key"))),
            },
            Fate::Blocked { reason } => Err(invalid(format!("it was rejected: {reason}"))),
            Fate::Unknown => Err(invalid("it was discarded before it was delivered".into())),
            Fate::Queued { .. } => {
                let why = self.outbox.node.card.trouble().map(|trouble| format!(" For now: {}.", trouble.message));
                Ok(format!(
                    "Queued, not yet verified (key {key}). It is on disk and will be delivered; do not store it again.{}{redacted}",
                    why.unwrap_or_default()
                ))
            }
        }
    }

    /// Checks and commits a memory, and returns its key.
    pub async fn enqueue(&self, store: &Store, call_id: &str, arguments: tools::Store) -> Result<String, Error> {
        let tools::Store { content, importance, topics, idempotency_key } = arguments;
        self.access.may_write.clone()?;
        let importance = within("importance", importance, 7, 10).map_err(invalid)? as u8;
        let topics = topics.unwrap_or_default();
        tools::check_content(&content).and(tools::check_topics(&topics)).map_err(invalid)?;
        idempotency_key.iter().try_for_each(|key| tools::check_text("idempotencyKey", key, 1024)).map_err(invalid)?;
        let tags = topics.iter().map(|topic| self.clean(topic)).collect();
        let mut memory = Memory { namespace: self.namespace(), content: self.clean(&content), importance, tags };
        tools::check_content(&memory.content).map_err(invalid)?;

        // Taken before the call's own id is added, so that a later call can repeat the key.
        let fingerprint = memory.body();
        memory.tags.extend(["src:openclaw-agent-remember".to_owned(), format!("ref:{call_id}")]);
        let keys = match idempotency_key {
            Some(key) => vec![self.storable_key(&key)],
            // Some providers number their calls afresh in each session.
            None => ["".to_owned(), format!(":{}", &sha256_hex(&[fingerprint.as_bytes()])[..16])]
                .map(|suffix| format!("openclaw-remember:{call_id}{suffix}"))
                .into(),
        };
        let queue = self.id.queue();
        let commit = store.run_holding(2 * fingerprint.len(), move |tx| {
            for key in &keys {
                let Frozen { key, body } = memory.clone().freeze(key);
                let item = NewItem { queue: queue.clone(), key, lane: None, payload: body };
                if tx.enqueue_as(&item, Arrival { fingerprint: Some(&fingerprint), ..Arrival::default() })?
                    != Enqueued::Clash
                {
                    return Ok(item.key);
                }
            }
            Err(invalid("idempotencyKey was already used for another memory".into()))
        });
        commit.await
    }

    /// A key becomes a tag, so one that looks like a credential is hashed.
    pub fn storable_key(&self, key: &str) -> String {
        if self.clean(key) == key { usable_key(key) } else { hashed_key(key) }
    }

    /// The core ignores idempotency keys on this route, so there is one request and no second.
    pub async fn think(&self, thought: tools::Think) -> Result<String, Error> {
        let tools::Think { to_presence, content, channel, importance } = thought;
        let (importance, channel) =
            (within("importance", importance, 5, 10).map_err(invalid)?, channel.unwrap_or("default".into()));
        tools::check_recipient(&to_presence)
            .and(tools::check_text("channel", &channel, 256))
            .and(tools::check_content(&content))
            .map_err(invalid)?;
        let from = &self.id.presence;
        let mut request = wire::thought(from, &to_presence, &self.clean(&content), &channel, importance);
        request.deadline = Some(self.access.timeout);
        let reply = self.send(None, request).await.map_err(NoReply::outcome);
        match reply.and_then(|response| self.access.judge.written::<Accepted>("thought", &response)) {
            Ok(Accepted { object_id }) => Ok(format!("Sent from {from} to {to_presence} as {object_id}.")),
            Err(Outcome::Retry(setback)) => Err(setback.into()),
            Err(Outcome::Blocked { reason }) => Err(invalid(reason)),
            Err(outcome) => {
                Err(ErrorCode::Interrupted.because(outcome.setback().map_or("", |setback| &setback.message)))
            }
        }
    }
}

/// Follows a queued item, woken by its queue's commits, until it has an end, `enough` says so, or time is up.
pub async fn await_fate(
    store: &Store,
    queue: &str,
    key: &str,
    deadline: Instant,
    enough: impl Fn(&Fate) -> bool,
) -> Result<Fate, Error> {
    let mut commits = store.watch(queue);
    loop {
        let (queue, key) = (queue.to_owned(), key.to_owned());
        let fate = store.run(move |tx| tx.fate(&queue, &key)).await?;
        let is_over = !matches!(fate, Fate::Queued { .. }) || enough(&fate) || Instant::now() >= deadline;
        if is_over || timeout_at(deadline, commits.changed()).await.is_err() {
            return Ok(fate);
        }
    }
}

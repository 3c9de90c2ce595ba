//! Episodic writes, single and in batches.

use std::time::SystemTime;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use super::auth::{Access, Claims};
use super::errors::{Failure, parse_body};
use super::idempotency::{CAPTURE_OPERATION, Keyed};
use super::objects::{NAMESPACE_FORM, Object, is_namespace};
use super::routes::Core;
use crate::Effect;
use crate::server::{Request, Response, pause, reply, set_header};

const CONTENT_BYTES: usize = 32_768;
const BATCH_OPERATION: &str = "batch_capture.bucket=batch-write";
const KINDS: [&str; 9] = [
    "boundary",
    "operating-rule",
    "identity-principle",
    "relationship/care-cue",
    "project-stance",
    "open-loop",
    "tool/runtime-fact",
    "correction/suppression",
    "episode",
];
const STALENESS: [&str; 4] = ["durable", "current", "episodic", "superseded"];
/// Tag prefixes with a closed set of values, and the value that the core adds where there is none.
const TYPED_TAGS: [(&str, &[&str], &str); 2] = [("kind:", &KINDS, "episode"), ("staleness:", &STALENESS, "episodic")];

#[derive(Deserialize)]
struct Item {
    content: String,
    #[serde(default = "default_importance")]
    importance: u8,
    #[serde(default)]
    tags: Vec<String>,
    summary: Option<String>,
    created_at: Option<String>,
}

pub(super) fn default_importance() -> u8 {
    5
}

pub(super) fn check_content(content: &str, importance: u8) -> Result<(), Failure> {
    if content.is_empty() {
        return Err(Failure::invalid("content should have at least 1 character", content));
    }
    if !(1..=10).contains(&importance) {
        return Err(Failure::invalid("importance should be from 1 to 10", importance));
    }
    Ok(())
}

impl Item {
    fn check_shape(&self) -> Result<(), Failure> {
        check_content(&self.content, self.importance)?;
        for (prefix, known, _) in TYPED_TAGS {
            let unknown = |tag: &&String| tag.strip_prefix(prefix).is_some_and(|value| !known.contains(&value));
            if let Some(tag) = self.tags.iter().find(unknown) {
                return Err(Failure::invalid(format!("unknown essence {} tag", prefix.trim_end_matches(':')), tag));
            }
        }
        Ok(())
    }

    fn into_object(mut self, namespace: &str, claims: &Claims) -> Result<Object, Failure> {
        if self.content.len() > CONTENT_BYTES {
            return Err(Failure::Refused {
                status: 422,
                code: "CONTENT_TOO_LARGE",
                detail: format!("episodic content is {} UTF-8 bytes; the limit is {CONTENT_BYTES}", self.content.len()),
                hint: "use the artifact plane for content larger than 32 KiB".to_owned(),
            });
        }
        let created = match self.created_at {
            None => SystemTime::now(),
            Some(text) if claims.is_operator() => {
                humantime::parse_rfc3339_weak(&text).map_err(|error| Failure::invalid(error, text))?
            }
            Some(_) => {
                let detail = "created_at override requires operator scope; pass an operator token or omit the field";
                return Err(Failure::new(403, detail));
            }
        };
        if !is_namespace(namespace) {
            let detail =
                format!("namespace '{namespace}' does not match tenant/presence/plane form ({NAMESPACE_FORM})");
            return Err(Failure::with_hint(422, detail, "check the request body against the OpenAPI spec"));
        }
        for (prefix, _, default) in TYPED_TAGS {
            if !self.tags.iter().any(|tag| tag.starts_with(prefix)) {
                self.tags.push(format!("{prefix}{default}"));
            }
        }
        let mut object = Object::new(namespace.to_owned(), self.content, self.tags, self.importance, created);
        object.other.extend(self.summary.map(|summary| ("summary".to_owned(), summary.into())));
        Ok(object)
    }
}

#[derive(Deserialize)]
struct Single {
    namespace: String,
    #[serde(flatten)]
    item: Item,
}

#[derive(Deserialize)]
struct Batch {
    namespace: String,
    items: Vec<Item>,
}

/// What became of each item, in order.
#[derive(Default)]
struct Stored {
    ids: Vec<String>,
    states: Vec<String>,
}

impl Core {
    pub(super) async fn capture(&self, request: &mut Request, claims: &Claims) -> Result<Response, Failure> {
        let Single { namespace, item } = parse_body(request)?;
        // Written out because receipts hash these bytes, so the order of the fields shows.
        let body = |stored: &Stored| {
            format!(r#"{{"object_id":"{}","state":"{}","dedup":null}}"#, stored.ids[0], stored.states[0])
        };
        self.write(request, claims, CAPTURE_OPERATION, Batch { namespace, items: vec![item] }, body).await
    }

    pub(super) async fn batch(&self, request: &mut Request, claims: &Claims) -> Result<Response, Failure> {
        let batch = parse_body(request)?;
        let body = |stored: &Stored| json!({ "object_ids": stored.ids }).to_string();
        self.write(request, claims, BATCH_OPERATION, batch, body).await
    }

    async fn write(
        &self,
        request: &mut Request,
        claims: &Claims,
        operation: &'static str,
        batch: Batch,
        body: impl FnOnce(&Stored) -> String,
    ) -> Result<Response, Failure> {
        batch.items.iter().try_for_each(Item::check_shape)?;
        claims.require(Access::Write, &batch.namespace)?;
        let keyed = Keyed::of(request, claims, operation, &batch.namespace)?;
        let boot = {
            let mut state = self.state();
            if let Some(keyed) = &keyed
                && let Some(original) = state.ledger.begin(keyed)?
            {
                let mut response = reply(202, "application/json", original);
                set_header(&mut response, "x-idempotent-replay", true);
                return Ok(response);
            }
            state.boot
        };

        request.released().await;
        let stored = self.store_items(batch, claims, request.effect(), boot).await;

        let mut state = self.state_during(boot)?;
        if let Some(keyed) = &keyed {
            state.ledger.release(keyed);
        }
        let mut stored = stored?;
        if request.effect() == Some(&Effect::LoseReceipt) {
            return Err(Failure::Crashed);
        }
        let body = Bytes::from(body(&stored));
        if let Some(keyed) = keyed {
            state.ledger.complete(keyed, stored.ids.pop().unwrap_or_default(), body.clone());
        }
        Ok(reply(202, "application/json", body))
    }

    /// Checks every item before it stores any, but a failure after that leaves the earlier ones stored.
    async fn store_items(
        &self,
        Batch { namespace, items }: Batch,
        claims: &Claims,
        effect: Option<&Effect>,
        boot: u64,
    ) -> Result<Stored, Failure> {
        let objects: Vec<_> =
            items.into_iter().map(|item| item.into_object(&namespace, claims)).collect::<Result<_, _>>()?;
        let item_cost = self.state().options.item_cost;
        let mut stored = Stored::default();
        for (item, object) in objects.into_iter().enumerate() {
            if effect == Some(&Effect::EmbedderDown) || effect == Some(&Effect::FailBatchAt { item }) {
                return Err(Failure::Uncaught);
            }
            pause(item_cost).await;
            let mut state = self.state_during(boot)?;
            let row = &state.store.capture(object).row;
            stored.ids.push(row.object_id.clone());
            stored.states.push(row.state.clone());
        }
        Ok(stored)
    }
}

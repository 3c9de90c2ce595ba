//! The order in which the core treats a request (token, quota, handler), and the small handlers.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Options;
use super::auth::{Access, Claims, Tokens};
use super::capture::{check_content, default_importance};
use super::errors::{Failure, parse_body};
use super::idempotency::Ledger;
use super::objects::{Object, is_namespace, new_id};
use super::quota::{Bucket, Quotas, Usage};
use super::retrieve::retrieve;
use super::store::Store;
use crate::lock;
use crate::server::{Request, Response, Service, json, set_header};

pub(super) struct Core(Mutex<State>);

pub(super) struct State {
    pub options: Options,
    pub tokens: Tokens,
    pub store: Store,
    pub ledger: Ledger,
    pub thoughts: Vec<Value>,
    quotas: Quotas,
    /// Counts restarts, so that work begun before one can tell that its process is gone.
    pub boot: u64,
}

/// The plane and id in `/v1/<collection>/<id>`.
fn object_path(path: &str) -> Option<(&'static str, &str)> {
    let (collection, id) = path.strip_prefix("/v1/")?.split_once('/')?;
    let plane = match collection {
        "episodic" => "episodic",
        "curated" => "curated",
        "concepts" => "concept",
        "artifacts" => "artifact",
        _ => return None,
    };
    (!id.is_empty() && !id.contains('/')).then_some((plane, id))
}

fn bucket(route: &str) -> Bucket {
    match route {
        "capture" | "archive" => Bucket::CAPTURE,
        "batch" => Bucket::BATCH,
        "thought" => Bucket::THOUGHT,
        _ => Bucket::DEFAULT,
    }
}

impl Service for Core {
    fn route(&self, request: &Request) -> &'static str {
        match request.method_and_path() {
            ("POST", "/v1/episodic") => "capture",
            ("POST", "/v1/episodic/batch") => "batch",
            ("POST", "/v1/idempotency/receipts/lookup") => "lookup",
            ("POST", "/v1/retrieve") => "retrieve",
            ("POST", "/v1/thoughts/send") => "thought",
            ("GET", "/v1/ops/health") => "health",
            ("GET", "/v1/ops/status") => "status",
            ("GET", path) if object_path(path).is_some() => "get",
            ("DELETE", path) if matches!(object_path(path), Some(("episodic", _))) => "archive",
            _ => "unknown",
        }
    }

    async fn handle(&self, request: &mut Request) -> Option<Response> {
        let mut response = self.metered(request).await.map_or_else(Failure::into_response, Some)?;
        match request.head.headers.get("x-request-id") {
            Some(id) => drop(response.headers_mut().insert("x-request-id", id.clone())),
            None => set_header(&mut response, "x-request-id", new_id()),
        }
        Some(response)
    }

    fn refusal(&self, request: &Request, status: u16, retry_after: Option<u32>) -> Response {
        let usage = (status == 429).then(|| bucket(self.route(request)).exhausted(retry_after.unwrap_or(1)));
        let failure = usage.as_ref().and_then(over_limit).unwrap_or_else(|| Failure::typical(status, request));
        stamped(Err(failure), usage)
            .map_or_else(Failure::into_response, Some)
            .expect("only a crash leaves a request without a reply")
    }

    fn latency(&self) -> Duration {
        self.state().options.latency
    }
}

fn over_limit(usage: &Usage) -> Option<Failure> {
    Some(Failure::rate_limited(usage.bucket.name, usage.retry_after?))
}

/// Adds the quota headers to a reply or a deliberate refusal; other failures pass untouched.
fn stamped(outcome: Result<Response, Failure>, usage: Option<Usage>) -> Result<Response, Failure> {
    let mut response = match outcome {
        Err(refusal @ Failure::Refused { .. }) => refusal.into_response().ok_or(Failure::Crashed)?,
        other => other?,
    };
    if let Some(usage) = usage {
        usage.stamp(&mut response);
    }
    Ok(response)
}

impl Core {
    pub fn new(options: Options) -> Self {
        Self(Mutex::new(State {
            options,
            tokens: Tokens::new(),
            store: Store::default(),
            ledger: Ledger::default(),
            thoughts: Vec::new(),
            quotas: Quotas::default(),
            boot: 0,
        }))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// The state, unless the core has restarted since `boot`.
    pub fn state_during(&self, boot: u64) -> Result<MutexGuard<'_, State>, Failure> {
        Some(self.state()).filter(|state| state.boot == boot).ok_or(Failure::Crashed)
    }

    async fn metered(&self, request: &mut Request) -> Result<Response, Failure> {
        let route = self.route(request);
        let claims = request.bearer().map(|token| self.state().tokens.verify(token)).transpose()?;
        let usage = self.state().spend(request, bucket(route), claims.as_deref());
        let outcome = match usage.as_ref().and_then(over_limit) {
            Some(failure) => Err(failure),
            None => self.dispatch(route, request, claims.as_deref()).await,
        };
        stamped(outcome, usage)
    }

    async fn dispatch(&self, route: &str, request: &mut Request, claims: Option<&Claims>) -> Result<Response, Failure> {
        let claims = claims.ok_or_else(|| Failure::new(401, "missing bearer token"));
        // Captures wait later, once they have taken their key.
        if !matches!(route, "capture" | "batch") {
            request.released().await;
        }
        match route {
            "capture" => self.capture(request, claims?).await,
            "batch" => self.batch(request, claims?).await,
            "lookup" => self.state().ledger.lookup(request, claims?),
            "retrieve" => retrieve(&mut self.state().store, request, claims?),
            "get" => self.state().get(request, claims?),
            "archive" => self.state().archive(request, claims?),
            "thought" => self.state().send_thought(request, claims?),
            "health" => Ok(json(200, &json!({ "status": "ok", "version": "v0" }))),
            "status" => Ok(status()),
            _ => Ok(json(404, &json!({ "detail": "Not Found" }))),
        }
    }
}

fn status() -> Response {
    let components: Value = ["qdrant", "tei-dense", "tei-sparse", "tei-reranker", "ollama"]
        .into_iter()
        .map(|name| (name, json!({ "name": name, "healthy": true, "detail": "" })))
        .collect();
    json(200, &json!({ "status": "ok", "version": "1.25.1", "components": components }))
}

#[derive(Deserialize, Serialize)]
struct Thought {
    namespace: String,
    from_presence: String,
    to_presence: String,
    content: String,
    #[serde(default = "default_channel")]
    channel: String,
    #[serde(default = "default_importance")]
    importance: u8,
    #[serde(skip_deserializing, default = "new_id")]
    object_id: String,
}

fn default_channel() -> String {
    "default".to_owned()
}

impl State {
    pub fn restart(&mut self) {
        self.boot += 1;
        self.ledger.restart();
        self.quotas = Quotas::default();
    }

    pub fn reset(&mut self) {
        self.restart();
        self.store = Store::default();
        self.ledger = Ledger::default();
        self.thoughts.clear();
    }

    fn spend(&mut self, request: &Request, bucket: Bucket, claims: Option<&Claims>) -> Option<Usage> {
        let bucket = if claims.is_some_and(Claims::is_operator) { bucket.for_operator() } else { bucket };
        let metered = self.options.quotas && !request.head.method.is_safe();
        metered.then(|| self.quotas.spend(request.bearer().unwrap_or_default(), bucket, self.options.window))
    }

    fn addressed(&mut self, request: &Request, claims: &Claims, access: Access) -> Result<&mut Object, Failure> {
        let (plane, id) = object_path(request.head.uri.path()).expect("the route has matched");
        let namespace = request.query("namespace").ok_or_else(|| Failure::invalid("namespace is required", ""))?;
        claims.require(access, &namespace)?;
        self.store.get_mut(&namespace, id).filter(|object| object.plane() == plane).ok_or_else(|| {
            let noun = match plane {
                "episodic" => "episodic memory",
                "curated" => "curated knowledge",
                other => other,
            };
            Failure::new(404, format!("{noun} '{id}' not found in namespace '{namespace}'"))
        })
    }

    fn get(&mut self, request: &Request, claims: &Claims) -> Result<Response, Failure> {
        let object = self.addressed(request, claims, Access::Read)?;
        if object.plane() == "episodic" {
            object.count_access();
        }
        Ok(json(200, &object.to_json()))
    }

    fn archive(&mut self, request: &Request, claims: &Claims) -> Result<Response, Failure> {
        if request.query("hard").is_some_and(|hard| hard == "true") && !claims.is_operator() {
            return Err(Failure::new(403, "hard delete requires operator scope"));
        }
        let object = self.addressed(request, claims, Access::Write)?;
        if object.row.state == "archived" {
            let reason = "episodic: archived → archived not permitted; allowed from archived: ['matured']";
            return Err(Failure::new(400, format!("delete transition rejected: {reason}")));
        }
        object.row.state = "archived".to_owned();
        object.touch();
        Ok(json(200, &json!({ "status": "archived" })))
    }

    /// Ignores `Idempotency-Key`, as the core does: a retry sends twice.
    fn send_thought(&mut self, request: &Request, claims: &Claims) -> Result<Response, Failure> {
        let thought: Thought = parse_body(request)?;
        check_content(&thought.content, thought.importance)?;
        claims.require(Access::Write, &thought.namespace)?;
        if !is_namespace(&thought.namespace) {
            return Err(Failure::Uncaught);
        }
        self.thoughts.push(json!(thought));
        Ok(json(202, &json!({ "object_id": thought.object_id, "state": "provisional" })))
    }
}

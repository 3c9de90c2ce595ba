//! Replays 49 exchanges recorded against Musubi core 1.25.1, in order, and compares status, headers and body.
//!
//! Bodies must have the same fields and values, and no quota or replay header may be extra, except that:
//! - object ids are mapped one to one, and `response_sha256` is compared after that mapping;
//! - `*_at`, `*_epoch`, `score` and the values in `score_components` need only have the same type;
//! - the `detail` of the two errors in `VALIDATOR_TRACES` need only quote the same input;
//! - `Retry-After` and the hint that repeats it may be lower, since the window runs on the real clock.

use std::collections::HashMap;
use std::time::UNIX_EPOCH;

use clawherd_sandbox::{Effect, Fault};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Answer, NAMESPACE, PRESENCE, World, send, until};

/// Where the core's `detail` is a Python validator's trace, and the input that it quotes.
const VALIDATOR_TRACES: [(&str, &str); 2] =
    [("capture_bad_kind_tag", "'kind:todo'"), ("capture_bad_namespace", "'Vesper/openclaw/episodic'")];

#[derive(Deserialize)]
struct Recording {
    exchanges: Vec<Exchange>,
}

#[derive(Deserialize)]
struct Exchange {
    name: String,
    request: Asked,
    response: Answered,
}

#[derive(Deserialize)]
struct Asked {
    method: String,
    path: String,
    headers: HashMap<String, String>,
    /// Raw, because the recorded digests cover the exact bytes.
    body: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Answered {
    status: u16,
    headers: HashMap<String, String>,
    body: Value,
}

struct Replay {
    world: World,
    /// Our id for each recorded one.
    ids: HashMap<String, String>,
    /// The recorded hash of each capture reply, by the hash of ours.
    reply_hashes: HashMap<String, String>,
}

#[tokio::test]
async fn every_recorded_exchange_is_reproduced() {
    let recording: Recording = serde_json::from_str(include_str!("../fixtures/musubi-exchanges.json")).unwrap();
    assert_eq!(recording.exchanges.len(), 49);
    let mut main = Replay::new();
    for exchange in &recording.exchanges {
        match exchange.name.as_str() {
            "retrieve_degraded" => Replay::new().run(exchange).await,
            _ => main.run(exchange).await,
        }
    }
}

impl Replay {
    fn new() -> Self {
        Self { world: World::new(), ids: HashMap::new(), reply_hashes: HashMap::new() }
    }

    async fn run(&mut self, exchange: &Exchange) {
        self.arrange(exchange).await;
        self.world.token = self.token(&exchange.name);
        self.spend_quota(exchange).await;
        if let Some(effect) = fault_for(exchange) {
            self.world.musubi.inject(Fault::new(effect).times(1));
        }
        let answer = send(self.request(&exchange.request).body(body(&exchange.request))).await;
        self.compare(exchange, answer);
    }

    /// Always a new one, so that each exchange has quota windows of its own.
    fn token(&self, name: &str) -> String {
        let musubi = &self.world.musubi;
        let token = match name {
            "capture_bad_namespace" => musubi.token_with_scope(PRESENCE, "*/*/*:rw"),
            "retrieve_wildcard_forbidden" => musubi.token_with_scope(PRESENCE, "vesper/openclaw/*:rw"),
            _ => musubi.token(PRESENCE),
        };
        if matches!(name, "expired_token" | "health_with_bad_token") {
            musubi.expire(&token);
        }
        token
    }

    /// Stands in for the requests that were made between the recorded ones.
    async fn arrange(&self, exchange: &Exchange) {
        let (musubi, recorded) = (&self.world.musubi, &exchange.response.body);
        let seed = |namespace: &str, content: &str| musubi.seed(json!({ "namespace": namespace, "content": content }));
        match exchange.name.as_str() {
            "capture_in_flight" => {
                let earlier = musubi.requests().len();
                musubi.inject(Fault::new(Effect::Hold).times(1));
                tokio::spawn(self.request(&exchange.request).body(body(&exchange.request)).send());
                until(|| musubi.requests().len() > earlier).await;
            }
            "capture_500" => {
                musubi.clear_faults();
                until(|| self.world.contents().contains(&"slow one".to_owned())).await;
            }
            "retrieve_deep_no_namespace" => {
                // The recording's fake embedder put this unrelated row second by chance; here reinforcement does.
                musubi.seed(json!({ "namespace": NAMESPACE, "content": "nonascii", "reinforcement_count": 20 }));
            }
            "recent_truncated" => drop(seed(NAMESPACE, &"long ".repeat(200))),
            "retrieve_wildcard_forbidden" => drop(seed("vesper/phone/episodic", "from the phone")),
            "retrieve_degraded" => {
                for number in [5, 2, 1] {
                    seed(NAMESPACE, &format!("Short memory number {number}."));
                }
            }
            "get_curated" => {
                let given = ["object_id", "namespace", "content", "title", "importance", "vault_path"];
                musubi.seed(pick(recorded, &given));
            }
            "get_artifact" => {
                let given =
                    ["object_id", "namespace", "title", "filename", "sha256", "size_bytes", "ingestion_metadata"];
                musubi.seed(pick(recorded, &given));
            }
            "capture_replay_after_core_restart" => musubi.restart(),
            _ => {}
        }
    }

    /// Brings the counter to where the recording had it, with requests that are refused but metered.
    async fn spend_quota(&self, Exchange { request, response, .. }: &Exchange) {
        let header = |name: &str| response.headers.get(name).map(|value| value.parse::<u32>().unwrap());
        let (Some(limit), Some(remaining)) = (header("x-ratelimit-limit"), header("x-ratelimit-remaining")) else {
            return;
        };
        let spent_by_the_exchange = u32::from(response.status != 429);
        for _ in 0..limit - remaining - spent_by_the_exchange {
            let (client, malformed) = self.request(request).build_split();
            let mut malformed = malformed.unwrap();
            malformed.url_mut().set_query(None);
            assert!(client.execute(malformed).await.unwrap().status().is_client_error());
        }
    }

    fn request(&self, asked: &Asked) -> RequestBuilder {
        let path = self.ids.iter().fold(asked.path.clone(), |path, (recorded, ours)| path.replace(recorded, ours));
        let request = self.world.client.request(asked.method.parse().unwrap(), self.world.musubi.url() + &path);
        let headers = asked.headers.iter();
        headers
            .fold(request, |request, (name, value)| request.header(name, value.replace("<token>", &self.world.token)))
    }

    fn compare(&mut self, Exchange { name, response: recorded, .. }: &Exchange, mut ours: Answer) {
        assert_eq!(ours.status, recorded.status, "{name}: {}", ours.text);
        let header = |header: &str| ours.headers.get(header).map(|value| value.to_str().unwrap().to_owned());
        let never_extra = ["x-ratelimit-limit", "x-ratelimit-remaining", "x-idempotent-replay", "retry-after"];
        for key in recorded.headers.keys().map(String::as_str).chain(never_extra) {
            match (key, header(key), recorded.headers.get(key)) {
                ("retry-after", Some(wait), Some(recorded_wait)) => {
                    assert!((1..=recorded_wait.parse().unwrap()).contains(&wait.parse::<u32>().unwrap()));
                    assert_eq!(ours.body["error"]["hint"], format!("retry after {wait}s"));
                    ours.body["error"]["hint"] = format!("retry after {recorded_wait}s").into();
                }
                (_, value, expected) => assert_eq!(value.as_ref(), expected, "{name}: {key}"),
            }
        }
        if let Some((_, input)) = VALIDATOR_TRACES.iter().find(|(traced, _)| traced == name) {
            let details = [&ours.body, &recorded.body].map(|body| body["error"]["detail"].as_str().unwrap());
            assert!(details.iter().all(|detail| detail.contains(input)), "{name}: {details:?}");
            ours.body["error"]["detail"] = recorded.body["error"]["detail"].clone();
        }
        if let (Some(id), Some(recorded_id)) = (ours.body["object_id"].as_str(), recorded.body["object_id"].as_str()) {
            let hash = |text: &str| hex::encode(Sha256::digest(text));
            self.reply_hashes.insert(hash(&ours.text), hash(&ours.text.replace(id, recorded_id)));
        }
        self.compare_json(name, &recorded.body, &ours.body);
    }

    fn compare_json(&mut self, path: &str, recorded: &Value, ours: &Value) {
        let varies = ["_at", "_epoch", ".score"].iter().any(|end| path.ends_with(end));
        match (recorded, ours) {
            (Value::Object(recorded), Value::Object(ours)) => {
                assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(recorded.keys()), "{path}");
                recorded.iter().for_each(|(key, value)| self.compare_json(&format!("{path}.{key}"), value, &ours[key]));
            }
            (Value::Array(recorded), Value::Array(ours)) => {
                assert_eq!(ours.len(), recorded.len(), "{path}");
                recorded.iter().zip(ours).for_each(|(recorded, ours)| self.compare_json(path, recorded, ours));
            }
            (Value::String(recorded), Value::String(ours)) if path.contains(".object_id") => {
                assert!(ours.len() == 27 && ours.chars().all(|c| c.is_ascii_alphanumeric()), "{path}: {ours}");
                assert_eq!(self.ids.entry(recorded.clone()).or_insert_with(|| ours.clone()), ours, "{path}");
                assert_eq!(self.ids.values().filter(|id| *id == ours).count(), 1, "{path}: two objects share an id");
            }
            (Value::String(recorded), Value::String(ours)) if path.ends_with(".response_sha256") => {
                assert_eq!(self.reply_hashes.get(ours), Some(recorded), "{path}");
            }
            (Value::Number(_), Value::Number(_)) if varies || path.contains(".score_components.") => {}
            (Value::String(_), Value::String(_)) if varies => {}
            _ => assert_eq!(ours, recorded, "{path}"),
        }
    }
}

fn fault_for(exchange: &Exchange) -> Option<Effect> {
    match exchange.name.as_str() {
        "capture_500" | "retrieve_embedder_down" | "retrieve_fast_embedder_down" => Some(Effect::EmbedderDown),
        "retrieve_503" => Some(Effect::SearchTimeout),
        "retrieve_degraded" => {
            Some(Effect::Warn { warnings: vec!["reranker_failed".into(), "reranker_failed_unavailable".into()] })
        }
        _ => None,
    }
}

/// Expands the one abbreviated body, and moves the one `since` to an hour ago, as it was when recorded.
fn body(asked: &Asked) -> String {
    let hour_ago = UNIX_EPOCH.elapsed().unwrap().as_secs() - 3600;
    let body = asked.body.as_deref().map_or("", RawValue::get);
    body.replace("<32769 UTF-8 bytes>", &"日".repeat(10_923)).replace("1798882881", &hour_ago.to_string())
}

fn pick(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| (*key, object[key].clone())).collect()
}

//! The objects of the four searchable planes, and the JSON that GET returns for each.

use std::error::Error;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::Row;
use super::auth::owner;

pub(super) const PLANES: [&str; 4] = ["artifact", "concept", "curated", "episodic"];
pub(super) const NAMESPACE_FORM: &str =
    "^[a-z0-9][a-z0-9_-]*/[a-z0-9][a-z0-9_-]*/(episodic|curated|concept|artifact|thought|lifecycle)$";

pub(super) fn is_namespace(name: &str) -> bool {
    static FORM: std::sync::LazyLock<regex::Regex> =
        std::sync::LazyLock::new(|| regex::Regex::new(NAMESPACE_FORM).expect("the pattern is valid"));
    FORM.is_match(name)
}

pub(super) fn plane(namespace: &str) -> &str {
    namespace.rsplit_once('/').map_or(namespace, |(_, plane)| plane)
}

/// A KSUID, as the core makes them: 32 bits of seconds and 128 random ones, in base 62.
pub(super) fn new_id() -> String {
    const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let mut words = [(); 5].map(|()| fastrand::u32(..));
    words[0] = (epoch(SystemTime::now()) - 1.4e9) as u32;
    let mut id = [0; 27];
    for digit in id.iter_mut().rev() {
        let mut remainder = 0;
        for word in &mut words {
            let dividend = remainder << 32 | u64::from(*word);
            (*word, remainder) = ((dividend / 62) as u32, dividend % 62);
        }
        *digit = DIGITS[remainder as usize];
    }
    id.map(char::from).iter().collect()
}

pub(super) fn epoch(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as f64 / 1e6
}

fn iso(time: SystemTime) -> String {
    humantime::format_rfc3339_micros(time).to_string()
}

pub(super) struct Object {
    pub row: Row,
    pub created: SystemTime,
    pub updated: SystemTime,
    accessed: Option<SystemTime>,
    pub version: u32,
    /// Fields that no behaviour depends on, such as `title` and `summary`.
    pub other: Map<String, Value>,
}

#[derive(Deserialize)]
struct Seed {
    namespace: String,
    object_id: Option<String>,
    #[serde(default)]
    content: String,
    #[serde(default)]
    tags: Vec<String>,
    importance: Option<u8>,
    state: Option<String>,
    #[serde(default)]
    reinforcement_count: u32,
    #[serde(default)]
    access_count: u32,
    created_at: Option<String>,
    created_epoch: Option<f64>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

impl Object {
    pub fn new(namespace: String, content: String, tags: Vec<String>, importance: u8, created: SystemTime) -> Self {
        let (object_id, state) = (new_id(), "provisional".to_owned());
        let row =
            Row { object_id, namespace, content, tags, importance, state, reinforcement_count: 0, access_count: 0 };
        Self { row, created, updated: created, accessed: None, version: 1, other: Map::new() }
    }

    pub fn from_seed(seed: Value) -> Result<Self, Box<dyn Error>> {
        let seed: Seed = serde_json::from_value(seed)?;
        if !is_namespace(&seed.namespace) || !PLANES.contains(&plane(&seed.namespace)) {
            return Err(format!("'{}' is not <owner>/<presence>/<one of {PLANES:?}>", seed.namespace).into());
        }
        let created = match (seed.created_at, seed.created_epoch) {
            (Some(text), _) => humantime::parse_rfc3339_weak(&text)?,
            (None, Some(seconds)) => UNIX_EPOCH + Duration::try_from_secs_f64(seconds)?,
            (None, None) => SystemTime::now(),
        };
        let mut object = Self::new(seed.namespace, seed.content, seed.tags, seed.importance.unwrap_or(5), created);
        if let Some(state) = seed.state.or_else(|| (object.plane() != "episodic").then(|| "matured".to_owned())) {
            object.row.state = state;
        }
        if let Some(id) = seed.object_id {
            object.row.object_id = id;
        }
        object.row.reinforcement_count = seed.reinforcement_count;
        object.row.access_count = seed.access_count;
        object.other = seed.other;
        Ok(object)
    }

    pub fn plane(&self) -> &str {
        plane(&self.row.namespace)
    }

    pub fn title(&self) -> Option<&str> {
        self.other.get("title")?.as_str()
    }

    pub fn count_access(&mut self) {
        self.row.access_count += 1;
        self.accessed = Some(SystemTime::now());
    }

    pub fn touch(&mut self) {
        self.version += 1;
        self.updated = SystemTime::now();
    }

    pub fn to_json(&self) -> Map<String, Value> {
        let row = &self.row;
        let common = json!({
            "object_id": row.object_id, "namespace": row.namespace, "identity_family": owner(&row.namespace),
            "schema_version": 1, "version": self.version, "state": row.state,
            "created_at": iso(self.created), "created_epoch": epoch(self.created),
            "updated_at": iso(self.updated), "updated_epoch": epoch(self.updated),
        });
        let memory = (self.plane() != "artifact").then(|| self.memory_fields());
        let parts = [Some(common), memory, Some(self.plane_fields())].into_iter().flatten();
        let fields = parts.filter_map(|part| if let Value::Object(fields) = part { Some(fields) } else { None });
        fields.flatten().chain(self.other.clone()).collect()
    }

    fn memory_fields(&self) -> Value {
        let row = &self.row;
        json!({
            "content": row.content, "summary": null, "tags": row.tags, "topics": [], "importance": row.importance,
            "reinforcement_count": row.reinforcement_count,
            "access_count": row.access_count, "last_accessed_at": self.accessed.map(iso),
            "supersedes": [], "superseded_by": null, "merged_from": [], "linked_to_topics": [],
            "supported_by": [], "contradicts": [], "derived_from": null,
            "valid_from": null, "valid_until": null, "valid_from_epoch": null, "valid_until_epoch": null,
        })
    }

    fn plane_fields(&self) -> Value {
        let content_hash = || hex::encode(Sha256::digest(&self.row.content));
        match self.plane() {
            "episodic" => json!({
                "event_at": iso(self.created), "ingested_at": iso(self.created), "modality": "text",
                "participants": [], "source_context": "",
                "importance_last_scored_at": null, "importance_last_scored_epoch": null,
            }),
            "curated" => json!({
                "title": "", "vault_path": "", "body_hash": content_hash(), "musubi_managed": true,
                "promoted_from": null, "promoted_at": null,
            }),
            "artifact" => json!({
                "title": "", "filename": "", "sha256": content_hash(), "content_type": "text/plain",
                "size_bytes": self.row.content.len(), "chunk_count": 0, "ingestion_metadata": {},
                "chunker": "markdown-headings-v1", "artifact_state": "indexing", "failure_reason": null,
                "committed_generation": null, "committed_owner": null, "index_operation_id": null,
                "publication_version": 0,
            }),
            _ => json!({ "title": "" }),
        }
    }
}

//! `POST /v1/retrieve`: which namespaces a query reaches, and the rows it gets back.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::auth::{Access, Claims, owner, pattern_matches};
use super::errors::{Failure, parse_body};
use super::objects::{Object, PLANES, epoch};
use super::ranking::{provenance, rank};
use super::store::Store;
use crate::Effect;
use crate::server::{Request, Response, json};

const STATES: [&str; 7] = ["provisional", "matured", "promoted", "synthesized", "demoted", "archived", "superseded"];
const EXCLUDED_PRESENCE: &str = "salesai";

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Fast,
    Deep,
    Blended,
    Recent,
}

#[derive(Deserialize)]
struct Query {
    namespace: Option<String>,
    planes: Option<Vec<String>>,
    #[serde(default)]
    query_text: String,
    #[serde(default)]
    mode: Mode,
    limit: Option<i64>,
    state_filter: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    since: Option<f64>,
}

pub(super) fn retrieve(store: &mut Store, request: &Request, claims: &Claims) -> Result<Response, Failure> {
    let query: Query = parse_body(request)?;
    let namespaces = query.namespaces(store, claims)?;
    let limit = query.checked_limit()?;
    let warnings = match request.effect() {
        Some(Effect::Warn { warnings }) => warnings.as_slice(),
        _ => &[],
    };
    let results = if query.mode == Mode::Recent {
        query.recent(store, &namespaces, limit)
    } else {
        query.check_backend(request.effect())?;
        let reranker = query.mode != Mode::Fast && !warnings.iter().any(|warning| warning == "reranker_failed");
        query.ranked(store, &namespaces, limit, reranker)
    };
    for (namespace, id) in results.iter().filter_map(|row| row["namespace"].as_str().zip(row["object_id"].as_str())) {
        if let Some(object) = store.get_mut(namespace, id) {
            object.count_access();
        }
    }
    Ok(json(200, &json!({ "mode": query.mode, "limit": limit, "warnings": warnings, "results": results })))
}

impl Query {
    fn checked_limit(&self) -> Result<usize, Failure> {
        if self.mode != Mode::Recent && self.query_text.trim().is_empty() {
            return Err(Failure::invalid("query_text is required for ranked modes", ""));
        }
        if let Some(state) = self.state_filter.iter().flatten().find(|state| !STATES.contains(&state.as_str())) {
            return Err(Failure::new(400, format!("unknown state '{state}' in state_filter")));
        }
        match self.limit.unwrap_or(10) {
            limit @ 1..=100 => Ok(limit as usize),
            limit => Err(Failure::new(400, format!("limit should be from 1 to 100, not {limit}"))),
        }
    }

    fn check_backend(&self, effect: Option<&Effect>) -> Result<(), Failure> {
        let (name, status) = if self.mode == Mode::Fast { ("fast", 503) } else { ("deep", 500) };
        match effect {
            Some(Effect::EmbedderDown) => Err(Failure::new(status, "EmbeddingError: injected fault")),
            Some(Effect::SearchTimeout) => Err(Failure::new(503, format!("{name} retrieval timed out"))),
            _ => Ok(()),
        }
    }

    /// Three-segment patterns, one for each plane searched.
    fn patterns(&self, claims: &Claims) -> Result<Vec<String>, Failure> {
        let planes: Vec<&str> = self.planes.iter().flatten().map(String::as_str).collect();
        if let Some(unknown) = planes.iter().find(|plane| !PLANES.contains(plane)) {
            let valid = PLANES.join("', '");
            return Err(Failure::new(400, format!("unknown plane '{unknown}' in planes list (valid: ['{valid}'])")));
        }
        let fan_out = |presence: &str, default: &[&str]| {
            let planes = if planes.is_empty() { default } else { &planes };
            Ok(planes.iter().map(|plane| format!("{presence}/{plane}")).collect())
        };
        let Some(namespace) = &self.namespace else {
            return fan_out(&format!("{}/*", owner(&claims.presence)), &["curated", "concept", "episodic"]);
        };
        match namespace.split('/').collect::<Vec<_>>()[..] {
            [_, _] => fan_out(namespace, &["episodic"]),
            [owner, presence, "*"] if !planes.is_empty() => fan_out(&format!("{owner}/{presence}"), &[]),
            [_, _, plane] if PLANES.contains(&plane) => Ok(vec![namespace.clone()]),
            _ => Err(Failure::new(400, format!("namespace '{namespace}' does not fit the planes {planes:?}"))),
        }
    }

    /// One unreadable namespace fails a query that names any; a query that names none just skips it.
    fn namespaces(&self, store: &Store, claims: &Claims) -> Result<Vec<String>, Failure> {
        let mut namespaces = Vec::new();
        for pattern in self.patterns(claims)? {
            if pattern.contains('*') {
                namespaces.extend(store.namespaces().filter(|name| pattern_matches(&pattern, name)).map(str::to_owned));
            } else {
                namespaces.push(pattern);
            }
        }
        if self.namespace.is_some() {
            namespaces.iter().try_for_each(|name| claims.require(Access::Read, name))?;
        }
        namespaces
            .retain(|name| claims.allows(Access::Read, name) && name.split('/').nth(1) != Some(EXCLUDED_PRESENCE));
        namespaces.sort();
        namespaces.dedup();
        Ok(namespaces)
    }

    fn shows(&self, object: &Object) -> bool {
        match (&self.state_filter, object.row.state.as_str()) {
            (Some(states), _) if !states.is_empty() => states.contains(&object.row.state),
            (_, "provisional") => self.mode == Mode::Recent,
            (_, state) => matches!(state, "matured" | "promoted"),
        }
    }

    fn recent(&self, store: &Store, namespaces: &[String], limit: usize) -> Vec<Value> {
        let newest = namespaces.iter().flat_map(|namespace| {
            store
                .newest_first(namespace, self.tags.as_deref().unwrap_or_default())
                .take_while(|object| self.since.is_none_or(|since| epoch(object.created) >= since))
                .filter(|object| self.shows(object))
                .take(limit)
        });
        let mut objects: Vec<_> = newest.collect();
        objects.sort_by_key(|object| Reverse(object.created));
        let rows = objects.into_iter().take(limit).map(|object| {
            let extra = json!({ "score_components": {}, "lineage": { "supersedes": [] } });
            let mut row = self.row(object, epoch(object.created), "created_epoch", extra);
            row["provenance_score"] = provenance(object).into();
            row
        });
        rows.collect()
    }

    fn ranked(&self, store: &Store, namespaces: &[String], limit: usize, reranker: bool) -> Vec<Value> {
        let objects = namespaces.iter().flat_map(|namespace| store.newest_first(namespace, &[]));
        let hits = rank(&self.query_text, objects.filter(|object| self.shows(object)).collect(), reranker);
        let rows = hits.into_iter().take(limit).map(|(object, components)| {
            let extra = json!({ "score_components": components, "lineage": { "supersedes": [], "supported_by": [] } });
            self.row(object, components.score(), "ranked_combined", extra)
        });
        rows.collect()
    }

    fn row(&self, object: &Object, score: f64, score_kind: &str, extra: Value) -> Value {
        let row = &object.row;
        let shown = if self.mode == Mode::Fast { 200 } else { 300 };
        let length = row.content.chars().count();
        json!({
            "object_id": row.object_id, "namespace": row.namespace, "plane": object.plane(), "title": object.title(),
            "content": row.content.chars().take(shown).collect::<String>(),
            "content_truncated": length > shown, "content_length": length,
            "state": row.state, "importance": row.importance, "score": score, "score_kind": score_kind, "extra": extra,
        })
    }
}

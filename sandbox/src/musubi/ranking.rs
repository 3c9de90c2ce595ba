//! The core's score, with word overlap in place of embeddings.

use std::collections::HashSet;
use std::time::SystemTime;

use serde::Serialize;

use super::objects::Object;

/// With this many candidates or fewer the core does not rerank.
const TOO_FEW_TO_RERANK: usize = 5;

#[derive(Serialize)]
pub(super) struct Components {
    relevance: f64,
    recency: f64,
    importance: f64,
    provenance: f64,
    reinforcement: f64,
}

impl Components {
    fn of(object: &Object, relevance: f64, now: SystemTime) -> Self {
        let half_life_days = if object.plane() == "curated" { 180.0 } else { 30.0 };
        let age_days = now.duration_since(object.updated).unwrap_or_default().as_secs_f64() / 86_400.0;
        let (uses, saturation) = match object.row.reinforcement_count {
            0 => (object.row.access_count, 100.0_f64),
            reinforcements => (reinforcements, 20.0),
        };
        Self {
            relevance,
            recency: 0.5_f64.powf(age_days / half_life_days),
            importance: f64::from(object.row.importance) / 10.0,
            provenance: provenance(object),
            reinforcement: (f64::from(uses).ln_1p() / saturation.ln_1p()).min(1.0),
        }
    }

    pub fn score(&self) -> f64 {
        0.55 * self.relevance
            + 0.15 * self.recency
            + 0.10 * self.importance
            + 0.15 * self.provenance
            + 0.05 * self.reinforcement
    }
}

pub(super) fn provenance(object: &Object) -> f64 {
    match (object.plane(), object.row.state.as_str()) {
        ("curated", "matured") => 1.0,
        ("concept", "promoted") => 0.9,
        ("artifact", "matured") => 0.7,
        ("curated", "superseded") | ("concept", "matured") => 0.6,
        ("episodic", "matured") => 0.5,
        ("concept", "synthesized") => 0.35,
        ("episodic", "provisional") => 0.2,
        _ => 0.1,
    }
}

/// Best first. Like a vector search it returns every candidate, however unrelated.
///
/// Relevance is the share of the query's words that the object has. Without reranking the core knows only ranks, so the
/// best hit has relevance 1 whatever it says, and the next ones at least 1/3, 1/4 and so on.
pub(super) fn rank<'a>(query: &str, candidates: Vec<&'a Object>, reranker: bool) -> Vec<(&'a Object, Components)> {
    let reranked = reranker && candidates.len() > TOO_FEW_TO_RERANK;
    let wanted = words(query);
    let overlap = |object: &Object| {
        let found = words(&format!("{} {}", object.title().unwrap_or_default(), object.row.content));
        wanted.intersection(&found).count() as f64 / wanted.len().max(1) as f64
    };
    let mut hits: Vec<_> = candidates.into_iter().map(|object| (object, overlap(object))).collect();
    hits.sort_by(|(_, a), (_, b)| b.total_cmp(a));

    // One reading of the clock, so that among equals the newer always wins.
    let now = SystemTime::now();
    let scored = hits.into_iter().enumerate().map(|(place, (object, overlap))| {
        let relevance = match place {
            _ if reranked => overlap,
            0 => 1.0,
            _ => overlap.max(1.0 / (place + 2) as f64),
        };
        (object, Components::of(object, relevance, now))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by(|(_, a), (_, b)| b.score().total_cmp(&a.score()));
    scored
}

fn words(text: &str) -> HashSet<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

//! The stored objects, indexed so that no write, read or tag search scans them: benchmarks run against this.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

use icu_normalizer::ComposingNormalizerBorrowed;
use sha2::{Digest, Sha256};

use super::Row;
use super::objects::{Object, plane};

/// Positions in `Store::objects`, oldest first.
type Timeline = BTreeSet<(SystemTime, usize)>;
type MergeKey = [u8; 32];

/// The indexes of one namespace.
#[derive(Default)]
struct Shelf {
    all: Timeline,
    by_tag: HashMap<String, Timeline>,
    by_text: HashMap<MergeKey, usize>,
}

impl Shelf {
    fn index_tags(&mut self, tags: &[String], place: (SystemTime, usize)) {
        for tag in tags {
            self.by_tag.entry(tag.clone()).or_default().insert(place);
        }
    }
}

#[derive(Default)]
pub(super) struct Store {
    objects: Vec<Object>,
    by_id: HashMap<String, usize>,
    shelves: BTreeMap<String, Shelf>,
}

impl Store {
    pub fn insert(&mut self, object: Object) -> &Object {
        let key = merge_key(&object.row.content);
        self.insert_under(key, object)
    }

    /// Merges into the row with the same text, even an archived one, or else inserts.
    pub fn capture(&mut self, new: Object) -> &Object {
        let key = merge_key(&new.row.content);
        let shelf = self.shelves.entry(new.row.namespace.clone()).or_default();
        let Some(&index) = shelf.by_text.get(&key) else { return self.insert_under(key, new) };
        let old = &mut self.objects[index];
        shelf.index_tags(&new.row.tags, (old.created, index));
        if new.row.content.chars().count() > old.row.content.chars().count() {
            old.row.content = new.row.content;
        }
        old.row.tags.extend(new.row.tags);
        old.row.tags.sort();
        old.row.tags.dedup();
        old.row.reinforcement_count += 1;
        old.touch();
        &self.objects[index]
    }

    fn insert_under(&mut self, key: MergeKey, object: Object) -> &Object {
        let index = self.objects.len();
        let shelf = self.shelves.entry(object.row.namespace.clone()).or_default();
        shelf.all.insert((object.created, index));
        shelf.index_tags(&object.row.tags, (object.created, index));
        shelf.by_text.insert(key, index);
        self.by_id.insert(object.row.object_id.clone(), index);
        self.objects.push(object);
        &self.objects[index]
    }

    pub fn get_mut(&mut self, namespace: &str, id: &str) -> Option<&mut Object> {
        Some(&mut self.objects[*self.by_id.get(id)?]).filter(|object| object.row.namespace == namespace)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.shelves.keys().map(String::as_str)
    }

    /// The objects of a namespace that have all of `tags`.
    pub fn newest_first<'a>(
        &'a self,
        namespace: &str,
        tags: &'a [String],
    ) -> impl Iterator<Item = &'a Object> + use<'a> {
        let shortest = self.shelves.get(namespace).and_then(|shelf| {
            let timelines = tags.iter().map(|tag| shelf.by_tag.get(tag));
            timelines.min_by_key(|timeline| timeline.map_or(0, Timeline::len)).unwrap_or(Some(&shelf.all))
        });
        let objects = shortest.into_iter().flatten().rev().map(|&(_, index)| &self.objects[index]);
        objects.filter(|object| tags.iter().all(|tag| object.row.tags.contains(tag)))
    }

    pub fn episodic_rows(&self) -> Vec<Row> {
        let places: Timeline = self.episodic_timelines().flatten().copied().collect();
        places.into_iter().map(|(_, index)| self.objects[index].row.clone()).collect()
    }

    pub fn episodic_count(&self) -> usize {
        self.episodic_timelines().map(Timeline::len).sum()
    }

    fn episodic_timelines(&self) -> impl Iterator<Item = &Timeline> {
        self.shelves.iter().filter(|(namespace, _)| plane(namespace) == "episodic").map(|(_, shelf)| &shelf.all)
    }
}

/// Equal for texts that differ only in Unicode form, case, spacing or closing punctuation.
fn merge_key(content: &str) -> MergeKey {
    let folded = if content.is_ascii() {
        content.to_ascii_lowercase()
    } else {
        // Going through upper case folds ß to ss, as full case folding does.
        ComposingNormalizerBorrowed::new_nfkc().normalize(content).to_uppercase().to_lowercase()
    };
    let collapsed = folded.split_whitespace().collect::<Vec<_>>().join(" ");
    Sha256::digest(collapsed.trim_end_matches(['.', '!', '?'])).into()
}

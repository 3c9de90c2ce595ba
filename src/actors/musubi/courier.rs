//! Delivers memories. An attempt either sends fresh items or asks after items in doubt, never both, and nothing
//! counts as delivered until it has been read back.
//!
//! Single captures have durable receipts, so they go first. Batches carry what their quota cannot.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::client::{Client, Reservation};
use crate::actors::outbox::Courier;
use crate::clock;
use crate::protocols::delivery::{Cause, Load, Outcome, Parcel, Setback};
use crate::protocols::musubi::batch::{self, BatchSize, Progress, SENT_NOTE, Sighting, accepted_note, batch_tag};
use crate::protocols::musubi::memory::Memory;
use crate::protocols::musubi::quota::Bucket;
use crate::protocols::musubi::wire::{self, Accepted, AcceptedBatch, Lookup, Stored, Tagged};

/// More would only queue at the core's embedder, and time out there.
const BATCHES_AT_ONCE: usize = 2;
const READS_AT_ONCE: usize = 16;

pub struct MusubiCourier {
    client: Client,
    batch_size: Cell<BatchSize>,
    /// Each batch under way holds a clone.
    batches: Rc<()>,
}

pub enum Ticket {
    Single(Reservation),
    Batch { place: Reservation, tag: String, _slot: Rc<()> },
}

impl Courier for MusubiCourier {
    type Ticket = Ticket;

    fn ticket(&self) -> Result<(Ticket, Load), Duration> {
        let single_wait = match self.client.reserve(Bucket::Capture) {
            Ok(place) => return Ok((Ticket::Single(place), Load::ONE)),
            Err(wait) if Rc::strong_count(&self.batches) > BATCHES_AT_ONCE => return Err(wait),
            Err(wait) => wait,
        };
        let place = self.client.reserve(Bucket::Batch).map_err(|wait| wait.min(single_wait))?;
        let tag = batch_tag(uuid::Uuid::new_v4().as_u128());
        let load = Load { items: self.batch_size.get().0, note: Some(tag.clone()) };
        Ok((Ticket::Batch { place, tag, _slot: self.batches.clone() }, load))
    }

    async fn deliver(&self, ticket: Ticket, parcels: &[Parcel]) -> Vec<Outcome> {
        let for_all = |outcome: Outcome| vec![outcome; parcels.len()];
        let Some(memories) = parcels.iter().map(|p| Memory::parse(&p.payload)).collect::<Option<Vec<_>>>() else {
            return for_all(refusal_of_some(parcels, "the queued item is not a memory".into()));
        };
        let items: Vec<_> = parcels.iter().zip(&memories).map(|(parcel, memory)| Item { parcel, memory }).collect();
        if parcels[0].in_doubt {
            drop(ticket);
            return self.ask_after(&items).await.unwrap_or_else(|setback| for_all(Outcome::Retry(setback)));
        }
        let object_ids = match ticket {
            Ticket::Single(place) => self.send_one(place, &parcels[0]).await,
            Ticket::Batch { place, tag, _slot } => self.send_batch(place, &tag, &memories).await,
        };
        match object_ids {
            Ok(ids) => {
                let checks = items.iter().zip(&ids).map(|(item, id)| self.verify(item, id));
                stream::iter(checks).buffered(READS_AT_ONCE).collect().await
            }
            Err(Outcome::Blocked { reason }) => for_all(refusal_of_some(parcels, reason)),
            Err(outcome) => for_all(outcome),
        }
    }

    fn longest_attempt(&self) -> Duration {
        self.client.timeout * (2 * Load::MOST_ITEMS.div_ceil(READS_AT_ONCE) as u32)
    }
}

/// One bad item refuses a whole batch. After a failure each travels alone, which tells the bad from the good.
fn refusal_of_some(parcels: &[Parcel], reason: String) -> Outcome {
    if parcels.len() == 1 { Outcome::Blocked { reason } } else { Outcome::Retry(Cause::Failed.because(reason)) }
}

struct Item<'a> {
    parcel: &'a Parcel,
    memory: &'a Memory,
}

impl MusubiCourier {
    pub fn new(client: Client) -> Self {
        Self { client, batch_size: Cell::new(BatchSize::FIRST), batches: Rc::default() }
    }

    async fn send_one(&self, place: Reservation, parcel: &Parcel) -> Result<Vec<String>, Outcome> {
        let accepted: Accepted = self.client.write(place, wire::capture(&parcel.key, &parcel.payload)).await?;
        Ok(vec![accepted.object_id])
    }

    async fn send_batch(&self, place: Reservation, tag: &str, memories: &[Memory]) -> Result<Vec<String>, Outcome> {
        let began = Instant::now();
        let accepted = self.client.write::<AcceptedBatch>(place, wire::capture_batch(memories, tag)).await;
        self.batch_size.update(|size| size.after(memories.len(), began.elapsed(), self.client.timeout));
        Some(accepted?.object_ids).filter(|ids| ids.len() == memories.len()).ok_or_else(|| Outcome::Unknown {
            setback: Cause::Failed.because("Musubi answered a batch with the wrong number of ids"),
            note: None,
        })
    }

    async fn verify(&self, item: &Item<'_>, object_id: &str) -> Outcome {
        let unverified = |setback| Outcome::Unknown { setback, note: Some(accepted_note(object_id)) };
        let response = match self.client.send(None, wire::read_back(&item.memory.namespace, object_id)).await {
            Ok(response) => response,
            Err(no_reply) => return unverified(no_reply.setback()),
        };
        match self.client.judge.read::<Stored>("readback", &response) {
            Ok(row) if row.object_id == object_id && row.holds(item.memory) => row.delivered(),
            Ok(_) => unverified(Cause::Failed.because("the row that Musubi returned is not the memory that was sent")),
            // The core has lost it, as after a restore from backup, so its id is worth nothing.
            Err(setback) if wire::is_not_found(&response) => Outcome::Unknown { setback, note: Some(SENT_NOTE.into()) },
            Err(setback) => unverified(setback),
        }
    }

    async fn read_back(&self, memory: &Memory, object_id: &str) -> Result<Stored, Setback> {
        self.client.read("readback", None, wire::read_back(&memory.namespace, object_id)).await
    }

    async fn ask_after(&self, items: &[Item<'_>]) -> Result<Vec<Outcome>, Setback> {
        let progress = Progress::from_note(items[0].parcel.note.as_deref());
        if let Progress::Batched { tag, seen } = progress {
            return self.find_batch(items, tag, seen).await;
        }
        let ask = async |item| match progress {
            Progress::Accepted(object_id) => Ok(self.verify(item, object_id).await),
            Progress::Imported => self.find_one(item, Lookup::Absent).await,
            _ => self.find_one(item, self.look_up(item).await?).await,
        };
        let answers = stream::iter(items).map(&ask).buffered(READS_AT_ONCE);
        Ok(answers.map(|answer| answer.unwrap_or_else(Outcome::Retry)).collect().await)
    }

    /// The tag is a second witness, since the core can store a row and then die before it stores the receipt.
    async fn find_one(&self, item: &Item<'_>, receipt: Lookup) -> Result<Outcome, Setback> {
        if let Lookup::Found { object_id } = &receipt {
            return Ok(self.verify(item, object_id).await);
        }
        Ok(match (self.search(item.memory, item.memory.delivery_tag()).await?.first(), receipt) {
            // The tag is the key's, and other bytes have used the key, so only the same words will do.
            (Some(found), Lookup::Conflict) => match self.read_back(item.memory, &found.object_id).await? {
                row if row.content == item.memory.content => row.delivered(),
                _ => wire::key_conflict(),
            },
            (Some(found), _) => self.verify(item, &found.object_id).await,
            (None, Lookup::InFlight) => wire::still_in_flight(),
            (None, Lookup::Conflict) => wire::key_conflict(),
            (None, _) => Outcome::Absent,
        })
    }

    async fn find_batch(&self, items: &[Item<'_>], tag: &str, seen: Option<Sighting>) -> Result<Vec<Outcome>, Setback> {
        let memory = items[0].memory;
        let found = self.search(memory, tag).await?;
        let missing = batch::missing(tag, seen, found.len(), clock::now(), self.client.timeout);
        let reads = stream::iter(&found).map(|row| self.read_back(memory, &row.object_id));
        let rows: Vec<Stored> = reads.buffered(READS_AT_ONCE).try_collect().await?;
        let outcome = |item: &Item| match rows.iter().find(|row| row.holds(item.memory)) {
            Some(row) => row.delivered(),
            None => missing.clone(),
        };
        Ok(items.iter().map(outcome).collect())
    }

    async fn look_up(&self, Item { parcel, memory }: &Item<'_>) -> Result<Lookup, Setback> {
        let _place = self.reserve_query()?;
        let request = wire::receipt_lookup(&memory.namespace, &parcel.key, &parcel.payload);
        match self.client.send(Some(Bucket::Default), request).await.map_err(|no_reply| no_reply.setback())? {
            // A core from before receipts; the tag search still answers.
            response if response.status == 404 => Ok(Lookup::Absent),
            response => self.client.judge.read("receipt lookup", &response),
        }
    }

    async fn search(&self, memory: &Memory, tag: &str) -> Result<Vec<Accepted>, Setback> {
        let _place = self.reserve_query()?;
        let request = wire::tag_search(&memory.namespace, tag);
        self.client.read::<Tagged>("tag search", Some(Bucket::Default), request).await?.complete()
    }

    fn reserve_query(&self) -> Result<Reservation, Setback> {
        self.client.reserve(Bucket::Default).map_err(|wait| Cause::NotYet(wait).because("the search quota is spent"))
    }
}

//! Forgetting a memory, wherever it is: queued here, stored at the core, or possibly both.

use tokio::time::Instant;

use super::agent::{Agent, PATIENCE, invalid};
use super::reading::no_such;
use super::writing::await_fate;
use crate::api::{Error, ErrorCode};
use crate::config::musubi::AccountId;
use crate::protocols::http::NoReply;
use crate::protocols::musubi::batch::accepted_note;
use crate::protocols::musubi::memory::{Memory, Receipt, delivery_tag, episodic_namespace};
use crate::protocols::musubi::quota::Bucket;
use crate::protocols::musubi::retrieval::{Address, Plane};
use crate::protocols::musubi::tools;
use crate::protocols::musubi::wire::{self, Stored, Tagged};
use crate::protocols::text::counted;
use crate::store::Store;
use crate::store::outbox::Fate;
use crate::store::repair::Cancelled;

impl Agent {
    pub async fn forget(&self, store: &Store, arguments: tools::Forget) -> Result<String, Error> {
        self.access.may_write.clone()?;
        match arguments {
            tools::Forget { object_id: Some(id), namespace, idempotency_key: None } => {
                let namespace = namespace.unwrap_or_else(|| self.namespace());
                let address = Address::of(&self.id.presence, None, &namespace, &id).map_err(invalid)?;
                self.forget_object(store, address).await
            }
            tools::Forget { object_id: None, idempotency_key: Some(key), .. } => {
                Ok(match self.forget_key(store, &self.storable_key(&key)).await? {
                    Some(address) => format!("Archived {address}."),
                    None => "Cancelled. Musubi does not have it.".to_owned(),
                })
            }
            _ => Err(invalid("give either object_id or idempotencyKey".into())),
        }
    }

    async fn forget_object(&self, store: &Store, address: Address) -> Result<String, Error> {
        if address.plane != Plane::Episodic {
            return Err(invalid("only episodic memories can be forgotten".into()));
        }
        let object = self.fetch(&address).await?.ok_or_else(|| no_such(&address))?;
        let row: Stored = serde_json::from_value(object.into()).map_err(|_| no_such(&address))?;
        let keys = row.tags.iter().filter_map(|tag| tag.strip_prefix(&delivery_tag(""))).map(str::to_owned).collect();
        let cancelled = cancel_copies(store, &address, row).await?;
        self.archive(store, &address, keys).await?;
        let copies = if cancelled > 0 {
            format!(", and cancelled {}", counted(cancelled, "queued item"))
        } else {
            String::new()
        };
        Ok(format!("Archived {address}{copies}. Search no longer returns it."))
    }

    /// Cancels the item with this key, and archives the row that it made, if it made one.
    pub async fn forget_key(&self, store: &Store, key: &str) -> Result<Option<Address>, Error> {
        let deadline = Instant::now() + PATIENCE;
        let (queues, own_key) = (queues_of(store, &self.namespace()), key.to_owned());
        let holder =
            store.run(move |tx| Ok(queues.iter().find(|queue| tx.fate(queue, &own_key) != Ok(Fate::Unknown)).cloned()));
        let queue = holder.await?.unwrap_or_else(|| self.id.queue());
        let object_id = loop {
            let (own_queue, own_key) = (queue.clone(), key.to_owned());
            match store.run(move |tx| Ok((tx.cancel(&own_queue, &own_key)?, tx.fate(&own_queue, &own_key)?))).await? {
                (Cancelled::NeverSent, _) => return Ok(None),
                (Cancelled::BeingSent, _) if Instant::now() >= deadline => {
                    return Err(ErrorCode::Unavailable.because("it is being sent right now; try again shortly"));
                }
                (Cancelled::BeingSent, _) => {
                    await_fate(store, &queue, key, deadline, |fate| {
                        matches!(fate, Fate::Queued { sending: false, .. })
                    })
                    .await?;
                }
                (_, Fate::Delivered { receipt }) => match Receipt::parse(&receipt) {
                    Some(receipt) => break Some(receipt.object_id.to_owned()),
                    // Cancelled, now or earlier, after an attempt that may have arrived.
                    None => break self.find_by_key(key).await.map_err(may_remain)?,
                },
                _ => {
                    let unknown = || ErrorCode::NotFound.because(format!("no memory has the key {key}"));
                    break Some(self.find_by_key(key).await?.ok_or_else(unknown)?);
                }
            }
        };
        let Some(object_id) = object_id else { return Ok(None) };
        let address = Address::of(&self.id.presence, None, &self.namespace(), &object_id).map_err(invalid)?;
        self.archive(store, &address, vec![key.to_owned()]).await?;
        Ok(Some(address))
    }

    async fn find_by_key(&self, key: &str) -> Result<Option<String>, Error> {
        let request = wire::tag_search(&self.namespace(), &delivery_tag(key));
        let found: Tagged = self.read("tag search", Some(Bucket::Default), request).await?;
        Ok(found.complete()?.pop().map(|row| row.object_id))
    }

    /// `keys` are those that delivered it. Their receipts are amended, so that repeating one does not say "stored".
    async fn archive(&self, store: &Store, address: &Address, keys: Vec<String>) -> Result<(), Error> {
        let response = self.send(Some(Bucket::Capture), address.archive()).await.map_err(NoReply::setback)?;
        if !response.is_success() && !wire::is_already_archived(&response) {
            return Err(self.access.judge.setback("archiving", &response).into());
        }
        if keys.is_empty() {
            return Ok(());
        }
        let (queues, receipt) =
            (queues_of(store, &address.namespace), Receipt { object_id: &address.object_id, archived: true }.stored());
        store
            .run(move |tx| {
                queues
                    .iter()
                    .try_for_each(|queue| keys.iter().try_for_each(|key| tx.amend_receipt(queue, key, &receipt)))
            })
            .await
    }
}

/// Every queue that delivers to this namespace: one per token, and any that an import made.
fn queues_of(store: &Store, namespace: &str) -> Vec<String> {
    let is_own =
        |queue: &String| AccountId::of_queue(queue).is_some_and(|id| episodic_namespace(&id.presence) == namespace);
    store.gauges().into_iter().map(|(queue, _)| queue).filter(is_own).collect()
}

fn may_remain(error: Error) -> Error {
    error.code.because(format!("the queued copy is cancelled, but an earlier attempt may have arrived, and {error}"))
}

/// Cancels whatever would deliver this row again, in every queue of its presence. One that is being sent just now
/// merges into the archived row, and stays archived.
async fn cancel_copies(store: &Store, address: &Address, row: Stored) -> Result<u64, Error> {
    let row = std::sync::Arc::new(row);
    let mut cancelled = 0;
    for queue in queues_of(store, &address.namespace) {
        let (own_queue, row) = (queue.clone(), row.clone());
        let sweep = store.sweep(&queue, move |tx, _, parcel| {
            let is_copy = parcel.note == Some(accepted_note(&row.object_id))
                || Memory::parse(&parcel.payload).is_some_and(|memory| row.holds(&memory));
            Ok(is_copy && tx.cancel(&own_queue, &parcel.key)? != Cancelled::BeingSent)
        });
        cancelled += sweep.await?;
    }
    Ok(cancelled)
}

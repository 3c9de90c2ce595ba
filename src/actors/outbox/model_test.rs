//! Random actions against a model: enqueues, every kind of outcome, panics, restarts, and the whole process dying.
//!
//! The service here ignores keys, so the only thing between it and a duplicate is the outbox's record of doubt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::{Courier, Outbox};
use crate::actors::supervision::{Role, Thread, Tree};
use crate::api::registry::NewItem;
use crate::api::{InjectFault, ItemState, ListQueue};
use crate::config::paths::Paths;
use crate::config::settings::Settings;
use crate::protocols::delivery::{Cause, Load, Outcome, Parcel};
use crate::store::Store;
use crate::store::lock::StateLock;
use crate::store::outbox::Enqueued;

const QUEUE: &str = "toy/account";

struct Service {
    random: Rng,
    flaky: bool,
    /// Every write that took effect, in order.
    applied: Vec<String>,
}

#[derive(Default)]
struct Model {
    /// Acknowledged items and their lanes, in the order of their commits.
    acknowledged: Vec<(String, Option<String>)>,
    next: u32,
}

struct ToyCourier(Arc<Mutex<Service>>);

impl Courier for ToyCourier {
    type Ticket = ();

    fn ticket(&self) -> Result<((), Load), Duration> {
        match self.0.lock().random.u8(..10) {
            0 => Err(Duration::from_millis(1)),
            1 | 2 => Ok(((), Load { items: 3, note: Some("batch".into()) })),
            _ => Ok(((), Load::ONE)),
        }
    }

    async fn deliver(&self, (): (), parcels: &[Parcel]) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for parcel in parcels {
            tokio::task::yield_now().await;
            outcomes.push(self.0.lock().handle(parcel));
        }
        tokio::task::yield_now().await;
        outcomes
    }

    fn longest_attempt(&self) -> Duration {
        Duration::ZERO
    }
}

impl Service {
    fn handle(&mut self, parcel: &Parcel) -> Outcome {
        let delivered = Outcome::Delivered { receipt: parcel.key.clone() };
        let unknown = || Outcome::Unknown { setback: Cause::Failed.because("lost"), note: None };
        let luck = if self.flaky { self.random.u8(..14) } else { u8::MAX };
        assert_eq!(parcel.payload, format!("payload of {}", parcel.key));
        match luck {
            0 => Outcome::Retry(Cause::Unreachable.because("down")),
            1 => Outcome::Retry(Cause::Throttled(Duration::from_millis(1)).because("slow down")),
            2 => Outcome::Retry(Cause::Refused { next: String::new() }.because("who?")),
            3 => unknown(),
            _ if parcel.key.starts_with("bad") => Outcome::Blocked { reason: "never".into() },
            _ if parcel.in_doubt && self.applied.contains(&parcel.key) => delivered,
            _ if parcel.in_doubt => Outcome::Absent,
            _ => {
                self.applied.push(parcel.key.clone());
                assert_ne!(luck, 4, "a crash after the write");
                if luck == 5 { unknown() } else { delivered }
            }
        }
    }
}

fn settings() -> Settings {
    let (mut settings, instant, endless) =
        (Settings::default(), Duration::from_millis(1), u32::MAX.try_into().unwrap());
    (settings.outbox.backoff_first, settings.outbox.backoff_cap) = (instant, instant);
    (settings.supervision.backoff_cap, settings.supervision.probe_every) = (instant, instant);
    // These crashes are no item's fault, and blocking one would let its lane overtake it.
    (settings.supervision.poison_after, settings.outbox.block_after) = (endless, endless);
    settings
}

/// One process: `steps` random actions and then sudden death, or, with none, a run until the queue is empty.
fn run_process(dir: &Path, random: &mut Rng, model: &mut Model, service: &Arc<Mutex<Service>>, steps: u32) {
    actix::System::new().block_on(async {
        let (root, store, thread) = (Tree::plant(settings()), Store::default(), Thread::current());
        crate::actors::store::spawn(
            &root,
            &thread,
            store.clone(),
            Arc::new(StateLock::acquire(&Paths::under(dir)).unwrap()),
        );
        let courier = service.clone();
        let outbox = Outbox::spawn(&root, ("outbox", Role::Boundary), &thread, &store, QUEUE, move || {
            Ok(ToyCourier(courier.clone()))
        });
        let enqueue = |key: &str, lane: &Option<String>| {
            let item = NewItem {
                queue: QUEUE.into(),
                key: key.into(),
                lane: lane.clone(),
                payload: format!("payload of {key}"),
            };
            store.run(move |tx| tx.enqueue(&item))
        };
        let crash = |path: &str| InjectFault { path: path.into(), containing: String::new(), times: 1, block_ms: None };
        for _ in 0..steps {
            match random.u8(..14) {
                0 => root.tree.faults.arm(crash("outbox")),
                1 => root.tree.faults.arm(crash("store")),
                2 => outbox.node.restart(),
                3 if !model.acknowledged.is_empty() => {
                    let (key, lane) = random.choice(&model.acknowledged).unwrap();
                    assert_eq!(enqueue(key, lane).await, Ok(Enqueued::Repeat));
                }
                4..=6 => tokio::task::yield_now().await,
                _ => {
                    model.next += 1;
                    let key = format!("{}-{}", if random.u8(..12) == 0 { "bad" } else { "item" }, model.next);
                    let lane = Some(random.u8(..4)).filter(|&lane| lane > 0).map(|lane| lane.to_string());
                    assert_eq!(enqueue(&key, &lane).await, Ok(Enqueued::New));
                    model.acknowledged.push((key, lane));
                }
            }
        }
        if steps > 0 {
            return;
        }
        store.run(|_| Ok(())).await.unwrap();
        let mut gauge = store.watch(QUEUE);
        let drained = tokio::time::timeout(Duration::from_secs(60), gauge.wait_for(|gauge| gauge.depth == 0));
        let blocked = drained.await.expect("the queue drains").unwrap().blocked;
        let left = store.run(|tx| tx.list(&ListQueue::default())).await.unwrap().items;
        let bad = model.acknowledged.iter().map(|(key, _)| key).filter(|key| key.starts_with("bad"));
        assert!(left.iter().map(|item| &item.key).eq(bad), "exactly the refused items are kept");
        assert!(left.iter().all(|item| item.state == ItemState::Blocked) && blocked == left.len() as u64);
    });
}

#[test]
fn what_is_acknowledged_is_applied_once_and_in_lane_order_or_kept() {
    for seed in 0..12 {
        let (dir, mut random, mut model) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed), Model::default());
        let service = Arc::new(Mutex::new(Service { random: random.fork(), flaky: true, applied: Vec::new() }));
        for _ in 0..4 {
            let steps = random.u32(1..80);
            run_process(dir.path(), &mut random, &mut model, &service, steps);
        }
        service.lock().flaky = false;
        run_process(dir.path(), &mut random, &mut model, &service, 0);

        let applied = &service.lock().applied;
        let good: Vec<_> = model.acknowledged.iter().filter(|(key, _)| !key.starts_with("bad")).cloned().collect();
        let lanes: BTreeMap<_, _> = good.iter().cloned().collect();
        assert_eq!(applied.len(), good.len(), "seed {seed}: lost or doubled");
        assert!(BTreeSet::from_iter(applied).into_iter().eq(lanes.keys()), "seed {seed}");
        for lane in (1..4).map(|lane| Some(lane.to_string())) {
            let expected = good.iter().map(|(key, _)| key).filter(|&key| lanes[key] == lane);
            assert!(applied.iter().filter(|&key| lanes[key] == lane).eq(expected), "seed {seed}: order of {lane:?}");
        }
    }
}

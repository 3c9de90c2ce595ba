use clawherd::api::*;
use clawherd_sandbox::musubi::Options;
use clawherd_sandbox::{Effect, Fault};
use serde_json::json;

use crate::support::*;

/// A backlog of `count` turns under the real quotas, about to be released.
fn backlog(count: usize) -> World {
    let mut world = World::custom("", Options::default());
    world.reconfigure(|config| config["core"]["requestTimeoutMs"] = json!(2000));
    world.steer(Action::Pause, ACCOUNT);
    world.capture_all((0..count).map(turn));
    world
}

#[test]
fn a_backlog_keeps_within_the_quotas_and_the_excess_goes_in_batches() {
    let world = backlog(600);
    world.steer(Action::Resume, ACCOUNT);
    world.until_delivered(OUTBOX, 600);
    assert!(world.musubi.requests().iter().all(|seen| seen.status != 429));
    assert!(world.sent("capture") <= 90 && world.sent("batch") <= 20, "{:?}", world.musubi.request_counts());
    assert_eq!(world.sent("get"), 600);
    world.assert_each_written_once();
    let last = world.musubi.rows().pop().unwrap();
    assert!(last.tags[2].starts_with("openclaw:idem-") && last.tags[3].starts_with("openclaw:batch-"));
    assert_says(&world.tool("musubi_forget", json!({"object_id": last.object_id})).unwrap(), "Archived");
}

#[test]
fn a_batch_with_an_unclear_end_is_searched_for_and_only_the_missing_are_resent() {
    for effect in [Effect::DropReply, Effect::FailBatchAt { item: 4 }, Effect::Reset] {
        let world = backlog(200);
        world.musubi.inject(once("batch", effect));
        world.steer(Action::Resume, ACCOUNT);
        world.until_delivered(OUTBOX, 200);
        world.assert_each_written_once();
        assert!(world.sent("retrieve") <= 4, "one search serves a whole batch");
    }
}

#[test]
fn a_batch_that_the_core_is_still_storing_is_not_resent_after_a_restart() {
    let mut world = backlog(200);
    world.musubi.inject(once("batch", Effect::Delay { ms: 1500 }));
    world.steer(Action::Resume, ACCOUNT);
    until("a batch is under way", || world.sent("batch") > 0);
    world.restart();
    world.until_delivered(OUTBOX, 200);
    world.assert_each_written_once();
}

#[test]
fn a_batch_that_outlasts_the_timeout_is_waited_for_while_it_grows() {
    let world = backlog(90);
    world.steer(Action::Resume, ACCOUNT);
    world.until_delivered(OUTBOX, 90);
    world.musubi.configure(|options| options.item_cost = std::time::Duration::from_millis(500));
    world.steer(Action::Pause, ACCOUNT);
    world.capture_all((90..100).map(turn));
    world.steer(Action::Resume, ACCOUNT);
    world.until_delivered(OUTBOX, 100);
    assert_eq!(world.sent("batch"), 1);
    world.assert_each_written_once();
}

#[test]
fn one_refused_item_does_not_take_its_batch_with_it() {
    let world = backlog(110);
    world.musubi.inject(Fault::new(Effect::Status(422)).body_contains("<95>"));
    world.steer(Action::Resume, ACCOUNT);
    world.until_delivered(OUTBOX, 109);
    assert_eq!(Vec::from_iter(world.blocked().iter().map(|item| &item.key)), ["openclaw-mirror:agent-end:95"]);
}

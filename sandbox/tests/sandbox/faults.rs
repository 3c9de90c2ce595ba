//! Each injected effect, and how a fault picks its requests.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use clawherd_sandbox::musubi::Options;
use clawherd_sandbox::{Effect, Fault};
use serde_json::json;

use crate::support::{PRESENCE, World, capture_body, send, try_send, until};

fn struck_once(effect: Effect) -> World {
    let world = World::new();
    world.musubi.inject(Fault::new(effect).times(1));
    world
}

#[tokio::test]
async fn a_fault_strikes_only_the_requests_it_names() {
    let mut world = World::new();
    let fault = Fault::new(Effect::Status(503)).route("capture").token(&world.token).body_contains("bad");
    world.musubi.inject(fault.clone().skip(1).times(2));
    for request in [world.capture("good"), world.batch(&["bad"])] {
        send(request).await;
    }
    for _ in 0..4 {
        send(world.capture("bad")).await;
    }
    world.musubi.inject(fault);
    world.token = world.musubi.token(PRESENCE);
    send(world.capture("bad")).await;
    assert_eq!(world.statuses(), [202, 202, 202, 503, 503, 202, 202]);
}

#[tokio::test]
async fn refusals_have_the_cores_shape_and_do_no_work() {
    for (effect, status, code, retry_after) in [
        (Effect::Status(401), 401, "UNAUTHORIZED", None),
        (Effect::Status(500), 500, "INTERNAL", None),
        (Effect::RateLimited { retry_after: 7 }, 429, "RATE_LIMITED", Some("7")),
    ] {
        let world = struck_once(effect);
        let answer = send(world.capture("a")).await;
        assert_eq!((answer.status, &answer.body["error"]["code"]), (status, &json!(code)));
        assert_eq!(answer.headers.get("retry-after").map(|value| value.to_str().unwrap()), retry_after);
        assert_eq!(world.musubi.row_count(), 0);
    }
}

#[tokio::test]
async fn lost_connections_differ_in_what_they_leave_behind() {
    for (effect, rows, receipt) in
        [(Effect::Reset, 0, "absent"), (Effect::LoseReceipt, 1, "absent"), (Effect::DropReply, 1, "found")]
    {
        let world = struck_once(effect);
        assert!(!try_send(world.durable("a")).await.unwrap_err().is_timeout());
        assert_eq!(world.statuses(), [0]);
        assert_eq!((world.musubi.row_count(), world.receipt("a").await), (rows, json!(receipt)));
        let retry = send(world.durable("a")).await;
        assert_eq!((retry.status, retry.headers.contains_key("x-idempotent-replay")), (202, receipt == "found"));
    }
}

#[tokio::test]
async fn hang_never_does_the_work_and_hold_does_it_once_released() {
    for (effect, meanwhile, status, rows) in
        [(Effect::Hang, "absent", None, 0), (Effect::Hold, "in_flight", Some(202), 1)]
    {
        let world = struck_once(effect);
        let stuck = tokio::spawn(try_send(world.durable("a")));
        until(|| world.statuses() == [0]).await;
        assert_eq!((world.musubi.row_count(), world.receipt("a").await), (0, json!(meanwhile)));
        assert!(!stuck.is_finished());
        world.musubi.clear_faults();
        assert_eq!(stuck.await.unwrap().ok().map(|answer| answer.status), status);
        assert_eq!(world.musubi.row_count(), rows);
    }
}

#[tokio::test]
async fn a_restart_ends_a_held_capture() {
    let world = struck_once(Effect::Hold);
    let held = tokio::spawn(try_send(world.durable("a")));
    until(|| world.statuses() == [0]).await;
    world.musubi.restart();
    assert_eq!(world.receipt("a").await, "absent");
    world.musubi.clear_faults();
    assert!(held.await.unwrap().is_err());
    assert_eq!(world.musubi.row_count(), 0);
}

#[tokio::test]
async fn a_client_that_hangs_up_still_gets_its_row_and_receipt() {
    let world = World::with(Options { latency: Duration::from_millis(20), ..Options::default() });
    let body = capture_body("a").to_string();
    let request = format!(
        "POST /v1/episodic HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nIdempotency-Key: a\r\n\
         Idempotency-Receipt: durable\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        world.token,
        body.len(),
    );
    TcpStream::connect(("127.0.0.1", world.musubi.port())).unwrap().write_all(request.as_bytes()).unwrap();
    until(|| world.contents() == ["a"]).await;
    assert_eq!(world.receipt("a").await, "found");
}

#[tokio::test]
async fn a_delayed_request_succeeds_late() {
    let world = struck_once(Effect::Delay { ms: 50 });
    let started = Instant::now();
    assert_eq!(send(world.capture("a")).await.status, 202);
    assert!(started.elapsed() >= Duration::from_millis(50));
}

#[tokio::test]
async fn canned_replies_are_sent_as_given() {
    let headers = vec![("x-from".into(), "a portal".into())];
    let world = struck_once(Effect::Reply { status: 418, headers, body: "<html>".into() });
    world.musubi.inject(Fault::new(Effect::Huge { bytes: 3_000_000 }));
    let canned = send(world.capture("a")).await;
    assert_eq!((canned.status, canned.text.as_str()), (418, "<html>"));
    assert_eq!(canned.headers["x-from"], "a portal");
    let huge = send(world.capture("a")).await;
    assert_eq!((huge.status, huge.text.len(), world.musubi.row_count()), (200, 3_000_000, 0));
}

#[tokio::test]
async fn a_failed_batch_keeps_its_earlier_items_and_the_retry_merges_them() {
    let world = struck_once(Effect::FailBatchAt { item: 1 });
    let batch = || send(world.batch(&["a", "b"]).header("idempotency-key", "k"));
    assert_eq!(batch().await.status, 500);
    assert_eq!(world.contents(), ["a"]);
    assert_eq!(batch().await.status, 202);
    assert_eq!(Vec::from_iter(world.musubi.rows().iter().map(|row| row.reinforcement_count)), [1, 0]);
}

#[tokio::test]
async fn recent_works_without_the_embedder_and_can_carry_warnings() {
    let world = struck_once(Effect::EmbedderDown);
    world.musubi.inject(Fault::new(Effect::Warn { warnings: vec!["plane_timeout_episodic".into()] }));
    assert_eq!(world.retrieve(json!({ "mode": "recent" })).await.body["warnings"], json!([]));
    assert_eq!(world.retrieve(json!({ "mode": "recent" })).await.body["warnings"], json!(["plane_timeout_episodic"]));
}

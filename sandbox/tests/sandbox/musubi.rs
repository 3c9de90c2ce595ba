//! Musubi behaviour that the recording does not reach.

use std::time::{Duration, Instant};

use clawherd_sandbox::musubi::Options;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, NAMESPACE, PRESENCE, World, send};

fn column(answer: &Answer, field: &str) -> Value {
    answer.body["results"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[tokio::test]
async fn a_quota_belongs_to_one_bearer_bucket_and_window() {
    let mut world = World::new();
    let other = world.musubi.token(PRESENCE);
    for _ in 0..50 {
        assert_eq!(send(world.batch(&["a"])).await.status, 202);
    }
    assert_eq!(send(world.batch(&["refused"])).await.status, 429);
    assert_eq!(send(world.capture("a")).await.status, 202);

    let spent = std::mem::replace(&mut world.token, other);
    assert_eq!(send(world.batch(&["a"])).await.status, 202);

    world.token = spent;
    world.musubi.configure(|options| options.window = Duration::from_nanos(1));
    assert_eq!(send(world.batch(&["a"])).await.headers["x-ratelimit-remaining"], "49");
    assert_eq!(world.contents(), ["a"]);
}

#[tokio::test]
async fn quotas_can_be_lifted_and_an_operator_gets_ten_times_as_much() {
    let mut world = World::with(Options { quotas: false, ..Options::default() });
    for _ in 0..51 {
        assert_eq!(send(world.batch(&["a"])).await.status, 202);
    }
    world.musubi.configure(|options| options.quotas = true);
    world.token = world.musubi.token_with_scope(PRESENCE, "operator */*/*:rw");
    assert_eq!(send(world.capture("a")).await.headers["x-ratelimit-limit"], "1000");
}

#[tokio::test]
async fn tokens_need_the_right_signature_and_scope() {
    let mut world = World::new();
    world.token = World::new().token;
    assert_eq!(send(world.capture("a")).await.status, 401);
    for (scope, write, read) in [("**:rw", 403, 404), ("vesper/*/*:w", 202, 403), ("vesper/*:rw", 403, 403)] {
        world.token = world.musubi.token_with_scope(PRESENCE, scope);
        assert_eq!(send(world.capture("a")).await.status, write, "{scope}");
        let get = world.request(Method::GET, &format!("/v1/episodic/none?namespace={NAMESPACE}"));
        assert_eq!(send(get).await.status, read, "{scope}");
    }
}

#[tokio::test]
async fn a_restart_forgets_plain_keys() {
    let world = World::new();
    let plain = || send(world.capture("a").header("idempotency-key", "k"));
    plain().await;
    assert!(plain().await.headers.contains_key("x-idempotent-replay"));
    world.musubi.restart();
    assert!(!plain().await.headers.contains_key("x-idempotent-replay"));
    assert_eq!(world.musubi.rows()[0].reinforcement_count, 1);
}

#[tokio::test]
async fn texts_merge_across_unicode_forms_and_the_longer_one_stays() {
    let world = World::new();
    send(world.batch(&["ﬁne straße", "FINE \n STRASSE?!", "fine street"])).await;
    assert_eq!(world.contents(), ["FINE \n STRASSE?!", "fine street"]);
}

#[tokio::test]
async fn bad_content_stores_nothing() {
    let world = World::new();
    let lone_surrogate = format!(r#"{{"namespace":"{NAMESPACE}","content":"\ud800"}}"#);
    assert_eq!(send(world.capture("").body(lone_surrogate)).await.status, 422);
    assert_eq!(send(world.capture("")).await.status, 422);
    assert_eq!(send(world.batch(&["fits", &"x".repeat(32_769)])).await.status, 422);
    assert_eq!(world.musubi.row_count(), 0);
}

#[tokio::test]
async fn recent_filters_by_all_tags_time_and_state() {
    let world = World::new();
    for (content, tags, state, created) in [
        ("new", json!(["a", "b"]), "provisional", 300),
        ("old", json!(["a", "b"]), "matured", 100),
        ("one tag", json!(["a"]), "provisional", 200),
        ("gone", json!(["a", "b"]), "archived", 400),
    ] {
        let seed = json!({ "namespace": NAMESPACE, "content": content, "tags": tags, "state": state, "created_epoch": created });
        world.musubi.seed(seed);
    }
    for (mut query, expected) in [
        (json!({ "tags": ["a", "b"] }), json!(["new", "old"])),
        (json!({ "tags": ["a", "unused"] }), json!([])),
        (json!({ "since": 200 }), json!(["new", "one tag"])),
        (json!({ "state_filter": ["archived"] }), json!(["gone"])),
    ] {
        query["mode"] = "recent".into();
        assert_eq!(column(&world.retrieve(query.clone()).await, "content"), expected, "{query}");
    }
    assert_eq!(world.contents(), ["old", "one tag", "new", "gone"]);
    assert_eq!(Vec::from_iter(world.musubi.rows().iter().map(|row| row.access_count)), [1, 1, 2, 1]);
}

#[tokio::test]
async fn an_unrelated_query_scores_high_until_there_are_enough_rows_to_rerank() {
    let world = World::new();
    let top = async |query: &str| {
        let query = json!({ "query_text": query, "mode": "deep", "state_filter": ["provisional"] });
        let best = world.retrieve(query).await.body["results"][0].take();
        (best["content"].clone(), (best["score"].as_f64().unwrap() * 100.0).round())
    };
    send(world.batch(&["red kite", "blue pot", "green door", "black cat", "white wall"])).await;
    assert_eq!(top("unrelated").await.1, 78.0);
    send(world.capture("grey sky")).await;
    assert!(top("unrelated").await.1 < 30.0);
    assert_eq!(top("Blue pot?").await, (json!("blue pot"), 79.0));
}

#[tokio::test]
async fn a_search_without_a_namespace_covers_the_owner_of_the_token() {
    let world = World::new();
    for namespace in ["vesper/phone/concept", "vesper/salesai/curated", "rin/openclaw/curated"] {
        world.musubi.seed(json!({ "namespace": namespace, "content": "a" }));
    }
    assert_eq!(
        column(&world.retrieve(json!({ "query_text": "a" })).await, "namespace"),
        json!(["vesper/phone/concept"])
    );
}

#[tokio::test]
async fn latency_is_per_request_and_cost_per_item() {
    let (latency, item_cost) = (Duration::from_millis(30), Duration::from_millis(20));
    let world = World::with(Options { latency, item_cost, ..Options::default() });
    let started = Instant::now();
    assert_eq!(send(world.batch(&["a", "b", "c"])).await.status, 202);
    assert!(started.elapsed() >= latency + 3 * item_cost);
}

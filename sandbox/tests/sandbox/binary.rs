//! The `clawherd-sandbox` program and its admin routes.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{NAMESPACE, PRESENCE, capture_body, client, send};

/// A failed test drops the child's stdin, which ends it.
fn start() -> (Child, Value) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clawherd-sandbox"));
    let mut child = command.arg("--no-quotas").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (child, serde_json::from_str(&line).unwrap())
}

#[tokio::test]
async fn the_admin_routes_steer_musubi_until_stdin_closes() {
    let (mut child, addresses) = start();
    let url = |server: &str, path: &str| format!("{}{path}", addresses[server].as_str().unwrap());
    let admin =
        |method, path: &str, body: Value| send(client().request(method, url("admin", path)).body(body.to_string()));
    let post = |path, body| admin(Method::POST, path, body);
    let get = async |path| admin(Method::GET, path, Value::Null).await.body;
    let token = post("/musubi/token", json!({ "presence": PRESENCE })).await.body["token"].take();
    let capture = || {
        let request = client().post(url("musubi", "/v1/episodic")).bearer_auth(token.as_str().unwrap());
        send(request.body(capture_body("a").to_string()))
    };

    post("/musubi/faults", json!({ "route": "capture", "times": 1, "effect": { "kind": "status", "status": 503 } }))
        .await;
    post("/musubi/faults", json!({ "bodyContains": "a", "effect": { "kind": "rateLimited", "retryAfter": 2 } })).await;
    assert_eq!(post("/musubi/faults", json!({ "rout": "capture", "effect": { "kind": "hang" } })).await.status, 400);
    assert_eq!([capture().await.status, capture().await.status], [503, 429]);
    admin(Method::DELETE, "/musubi/faults", Value::Null).await;
    assert!(!capture().await.headers.contains_key("x-ratelimit-limit"));

    let seeded = post("/musubi/seed", json!({ "namespace": NAMESPACE, "content": "b" })).await;
    assert_eq!(get("/musubi/rows").await[1]["objectId"], seeded.body["objectId"].as_str().unwrap());
    assert_eq!(get("/musubi/counts").await, json!({ "rows": 2, "requests": { "capture": 3 } }));

    post("/musubi/reset", Value::Null).await;
    post("/musubi/options", json!({ "quotas": true })).await;
    assert_eq!(get("/musubi/counts").await, json!({ "rows": 0, "requests": {} }));
    assert_eq!(capture().await.headers["x-ratelimit-remaining"], "99");
    assert_eq!(get("/musubi/requests").await[0]["status"], 202);

    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn sigterm_ends_it_while_stdin_is_open() {
    let (mut child, _) = start();
    let _open = child.stdin.take();
    assert!(Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap().success());
    assert!(child.wait().unwrap().success());
}

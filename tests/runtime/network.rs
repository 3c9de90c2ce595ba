use clawherd::api::*;
use clawherd_sandbox::musubi::Options;
use clawherd_sandbox::proxy::Proxy;
use serde_json::json;

use crate::support::*;

fn with_env(world: &World, env: &[(&str, &str)]) {
    world.call(Configure { env: env.iter().map(|&(k, v)| (k.into(), v.into())).collect(), ..world.offer() });
}

fn until_it_says(world: &World, complaint: &str) {
    world.until_actor(OUTBOX, |outbox| outbox.detail.as_ref().is_some_and(|detail| detail.contains(complaint)));
}

fn behind_tls() -> (World, String) {
    let world = World::custom("", Options { tls: true, ..Options::default() });
    let ca_file = world.dir.path().join("ca.pem");
    std::fs::write(&ca_file, world.musubi.ca_pem()).unwrap();
    (world, ca_file.display().to_string())
}

#[test]
fn a_private_ca_is_trusted_only_once_the_gateway_trusts_it() {
    let (world, ca_file) = behind_tls();
    world.call(turn(1));
    until_it_says(&world, "invalid peer certificate");
    with_env(&world, &[("NODE_EXTRA_CA_CERTS", "/nonexistent.pem")]);
    until_it_says(&world, "NODE_EXTRA_CA_CERTS gives no usable CAs");
    assert_eq!(world.routes(), [""; 0]);
    with_env(&world, &[("NODE_EXTRA_CA_CERTS", &ca_file)]);
    world.until_delivered(OUTBOX, 1);
}

#[test]
fn a_service_that_only_the_proxy_can_reach_works() {
    let ((mut world, ca_file), proxy) = (behind_tls(), Proxy::start());
    proxy.map("musubi.test", world.musubi.port());
    world.config["core"]["baseUrl"] = json!("https://musubi.test");
    with_env(&world, &[("HTTPS_PROXY", &proxy.url()), ("NODE_EXTRA_CA_CERTS", &ca_file)]);
    world.call(turn(1));
    world.until_delivered(OUTBOX, 1);
    assert_eq!(proxy.targets()[0], "musubi.test:443");
}

#[test]
fn with_the_proxy_down_nothing_is_dialled_direct() {
    let (world, proxy) = (World::new(), Proxy::start());
    proxy.down();
    let url = proxy.url().replace("://", "://user:proxy-password@");
    with_env(&world, &[("HTTP_PROXY", &url), ("OPENCLAW_PROXY_LOOPBACK_MODE", "proxy")]);
    world.call(turn(1));
    until_it_says(&world, "with the proxy");
    assert!(world.routes().is_empty() && !world.said().contains("proxy-password"));
    proxy.up();
    world.until_delivered(OUTBOX, 1);
    assert!(!proxy.targets().is_empty());
}

#[test]
fn plain_http_off_loopback_needs_leave() {
    let (mut world, proxy) = (World::new(), Proxy::start());
    proxy.map("musubi.test", world.musubi.port());
    world.config["core"]["baseUrl"] = json!("http://musubi.test");
    with_env(&world, &[("HTTP_PROXY", &proxy.url())]);
    world.call(turn(1));
    until_it_says(&world, "set plugins.entries.musubi.config.allowInsecureHttp to true");
    assert_eq!(proxy.targets(), [""; 0]);
    world.config["allowInsecureHttp"] = json!(true);
    with_env(&world, &[("HTTP_PROXY", &proxy.url())]);
    world.until_delivered(OUTBOX, 1);
}

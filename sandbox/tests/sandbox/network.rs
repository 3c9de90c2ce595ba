//! Going down and up, TLS and the proxy.

use std::io::ErrorKind;
use std::net::TcpStream;

use clawherd_sandbox::musubi::{Musubi, Options};
use clawherd_sandbox::proxy::Proxy;
use clawherd_sandbox::{Effect, Fault};
use reqwest::{Certificate, ClientBuilder};
use tokio::net::TcpSocket;

use crate::support::{World, client, client_builder, send, try_send, until};

fn trusting(musubi: &Musubi) -> ClientBuilder {
    client_builder().tls_certs_only([Certificate::from_pem(musubi.ca_pem().as_bytes()).unwrap()])
}

#[tokio::test]
async fn down_cuts_connections_keeps_the_port_and_lets_work_finish() {
    let world = World::new();
    let address = ([127, 0, 0, 1], world.musubi.port()).into();
    world.musubi.inject(Fault::new(Effect::Hold));
    let held = tokio::spawn(try_send(world.durable("a")));
    until(|| world.statuses() == [0]).await;

    world.musubi.down();
    assert!(!held.await.unwrap().unwrap_err().is_timeout());
    assert_eq!(TcpStream::connect(address).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    assert_eq!(TcpSocket::new_v4().unwrap().bind(address).unwrap_err().kind(), ErrorKind::AddrInUse);

    world.musubi.clear_faults();
    world.musubi.up();
    until(|| world.contents() == ["a"]).await;
    assert_eq!(world.receipt("a").await, "found");
    assert_eq!(world.statuses(), [0, 200]);
}

#[tokio::test]
async fn tls_is_trusted_only_with_the_generated_ca() {
    let musubi = Musubi::start(Options { tls: true, ..Options::default() });
    let url = format!("{}/v1/ops/status", musubi.url());
    assert!(try_send(client().get(&url)).await.unwrap_err().is_connect());
    for url in [url.replace("127.0.0.1", "localhost"), url] {
        assert_eq!(send(trusting(&musubi).build().unwrap().get(url)).await.body["status"], "ok");
    }
}

#[tokio::test]
async fn the_proxy_tunnels_to_a_mapped_name_and_down_cuts_the_tunnel() {
    let (musubi, proxy) = (Musubi::start(Options { tls: true, ..Options::default() }), Proxy::start());
    proxy.map("musubi.test", musubi.port());
    let client = trusting(&musubi).proxy(reqwest::Proxy::all(proxy.url()).unwrap()).build().unwrap();
    let health = || try_send(client.get("https://musubi.test/v1/ops/health"));
    assert_eq!(health().await.unwrap().status, 200);
    proxy.down();
    assert!(health().await.is_err());
    proxy.up();
    assert_eq!(health().await.unwrap().status, 200);
    assert_eq!(proxy.targets(), ["musubi.test:443"; 2]);
}

#[tokio::test]
async fn the_proxy_forwards_to_loopback_and_refuses_a_name_until_it_is_mapped() {
    let (mut world, proxy) = (World::new(), Proxy::start());
    world.client = client_builder().proxy(reqwest::Proxy::all(proxy.url()).unwrap()).build().unwrap();
    assert_eq!(send(world.capture("a")).await.status, 202);

    let port = world.musubi.port();
    let by_name = || send(world.client.get(format!("http://musubi.test:{port}/v1/ops/health")));
    assert_eq!(by_name().await.status, 403);
    proxy.map("musubi.test", port);
    assert_eq!(by_name().await.status, 200);
    assert_eq!(proxy.targets(), ["127.0.0.1", "musubi.test", "musubi.test"].map(|host| format!("{host}:{port}")));
    assert_eq!(world.statuses(), [202, 200]);
}

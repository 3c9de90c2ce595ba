//! A forward proxy that records where it was asked to go, and goes nowhere but loopback.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Mutex;

use http_body_util::{BodyExt, Full};
use hyper::Method;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::lock;
use crate::server::{Request, Response, Server, Service, reply};

/// Speaks `CONNECT` and absolute-form HTTP. A target that is neither loopback nor mapped gets 403 and is not dialled.
pub struct Proxy(Server<Forwarder>);

impl Proxy {
    pub fn start() -> Self {
        Self(Server::start(Forwarder::default(), false))
    }

    pub fn url(&self) -> String {
        self.0.url()
    }

    /// Sends requests for `host`, whatever their port, to this loopback port.
    pub fn map(&self, host: &str, port: u16) {
        lock(&self.0.service().mapped).insert(host.to_ascii_lowercase(), port);
    }

    /// The `host:port` of every tunnel and request, oldest first, refused ones included.
    pub fn targets(&self) -> Vec<String> {
        lock(&self.0.service().targets).clone()
    }

    /// Closes the listener and every connection and tunnel.
    pub fn down(&self) {
        self.0.down();
    }

    pub fn up(&self) {
        self.0.up();
    }
}

#[derive(Default)]
struct Forwarder {
    mapped: Mutex<HashMap<String, u16>>,
    targets: Mutex<Vec<String>>,
}

impl Forwarder {
    /// Never asks DNS: a lookup would itself leave the machine.
    fn resolve(&self, host: &str, port: u16) -> Option<SocketAddr> {
        let host = host.to_ascii_lowercase();
        if let Some(&port) = lock(&self.mapped).get(&host) {
            return Some((Ipv4Addr::LOCALHOST, port).into());
        }
        let ip: IpAddr = match host.as_str() {
            "localhost" => Ipv4Addr::LOCALHOST.into(),
            literal => literal.trim_matches(['[', ']']).parse().ok()?,
        };
        ip.is_loopback().then_some((ip, port).into())
    }
}

impl Service for Forwarder {
    fn route(&self, request: &Request) -> &'static str {
        if request.head.method == Method::CONNECT { "connect" } else { "forward" }
    }

    async fn handle(&self, request: &mut Request) -> Option<Response> {
        let Some(host) = request.head.uri.host() else {
            return Some(reply(400, "text/plain", "a proxy request names its target"));
        };
        let port = request.head.uri.port_u16().unwrap_or(80);
        lock(&self.targets).push(format!("{host}:{port}"));
        let Some(address) = self.resolve(host, port) else {
            return Some(reply(403, "text/plain", "the target is neither loopback nor mapped"));
        };
        let Ok(mut upstream) = TcpStream::connect(address).await else {
            return Some(reply(502, "text/plain", "the target refused the connection"));
        };
        let _ = upstream.set_nodelay(true);
        if request.head.method != Method::CONNECT {
            let response = forward(request, upstream).await;
            return response.or_else(|| Some(reply(502, "text/plain", "the target did not answer")));
        }
        request.upgrade(|mut client| async move {
            let _ = tokio::io::copy_bidirectional(&mut client, &mut upstream).await;
        });
        Some(Response::default())
    }
}

async fn forward(request: &Request, upstream: TcpStream) -> Option<Response> {
    let mut outgoing = hyper::Request::new(Full::new(request.body.clone()));
    *outgoing.method_mut() = request.head.method.clone();
    *outgoing.uri_mut() = request.head.uri.path_and_query()?.clone().into();
    *outgoing.headers_mut() = request.head.headers.clone();
    for own in ["proxy-authorization", "proxy-connection"] {
        outgoing.headers_mut().remove(own);
    }
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(upstream)).await.ok()?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(outgoing).await.ok()?.into_parts();
    Some(Response::from_parts(head, Full::new(body.collect().await.ok()?.to_bytes())))
}

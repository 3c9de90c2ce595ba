//! Requests and replies as a stand-in sees them: whole, with their bodies in memory.

use std::fmt::Display;

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use serde::Serialize;

use super::faults::Fired;
use super::{Effect, Sockets};

pub(crate) type Response = hyper::Response<Full<Bytes>>;

pub(crate) struct Request {
    pub head: Parts,
    pub body: Bytes,
    pub(super) fault: Option<Fired>,
    pub(super) sockets: Sockets,
}

impl Request {
    pub fn method_and_path(&self) -> (&str, &str) {
        (self.head.method.as_str(), self.head.uri.path())
    }

    /// Reads the value as Latin-1, which is how Python and Node servers see it.
    pub fn header(&self, name: &str) -> Option<String> {
        let value = self.head.headers.get(name)?;
        Some(value.to_str().map_or_else(|_| value.as_bytes().iter().copied().map(char::from).collect(), str::to_owned))
    }

    pub fn bearer(&self) -> Option<&str> {
        let (scheme, token) = self.head.headers.get("authorization")?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token)
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.head.uri.query()?.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// The injected effect, for those that only the service can carry out.
    pub fn effect(&self) -> Option<&Effect> {
        self.fault.as_ref().map(|fired| &fired.effect)
    }

    /// Waits out a `Hang` or `Hold`. A service calls this where its work should stop.
    pub async fn released(&mut self) {
        if let Some(fired) = self.fault.take_if(|fired| matches!(fired.effect, Effect::Hang | Effect::Hold)) {
            fired.cleared().await;
        }
    }

    /// Hands over the connection once the reply is sent, for a tunnel or a WebSocket. Going down ends it.
    pub fn upgrade<F>(&mut self, speak: impl FnOnce(TokioIo<Upgraded>) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send,
    {
        let Some(upgrade) = self.head.extensions.remove::<OnUpgrade>() else { return };
        self.sockets.spawn(async move {
            if let Ok(connection) = upgrade.await {
                speak(TokioIo::new(connection)).await;
            }
        });
    }
}

pub(crate) fn reply(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let head = hyper::Response::builder().status(status).header("content-type", HeaderValue::from_static(content_type));
    head.body(Full::new(body.into())).expect("a status has three digits")
}

pub(crate) fn json(status: u16, body: &impl Serialize) -> Response {
    reply(status, "application/json", serde_json::to_vec(body).expect("replies have string keys"))
}

pub(crate) fn set_header(response: &mut Response, name: &'static str, value: impl Display) {
    let value = HeaderValue::try_from(value.to_string()).expect("our header values are printable");
    response.headers_mut().insert(name, value);
}

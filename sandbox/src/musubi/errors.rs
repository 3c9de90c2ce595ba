//! The core's error replies.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::json;

use crate::server::{Request, Response, json};

#[derive(Debug)]
pub(super) enum Failure {
    /// An error that the core's handler meant to send.
    Refused { status: u16, code: &'static str, detail: String, hint: String },
    /// An exception that nothing caught. It passes the rate limiter by, so its reply has no quota headers.
    Uncaught,
    /// The process died, so there is no reply.
    Crashed,
}

impl Failure {
    pub fn new(status: u16, detail: impl Into<String>) -> Self {
        Self::with_hint(status, detail, "")
    }

    pub fn with_hint(status: u16, detail: impl Into<String>, hint: impl Into<String>) -> Self {
        let code = match status {
            401 => "UNAUTHORIZED",
            403 => "FORBIDDEN",
            404 => "NOT_FOUND",
            409 => "CONFLICT",
            429 => "RATE_LIMITED",
            503 => "BACKEND_UNAVAILABLE",
            500.. => "INTERNAL",
            _ => "BAD_REQUEST",
        };
        Self::Refused { status, code, detail: detail.into(), hint: hint.into() }
    }

    /// Echoes the input as the core does, so that a client that logs the detail is caught leaking it.
    pub fn invalid(problem: impl Display, input: impl Display) -> Self {
        let hint = "check the request body / query parameters against the OpenAPI spec";
        Self::with_hint(422, format!("1 validation error: {problem}; input: '{input}'"), hint)
    }

    pub fn bad_token(detail: &str) -> Self {
        let hint = "present a valid bearer credential; omitting it succeeds only on documented public routes";
        Self::with_hint(401, detail, hint)
    }

    pub fn key_reused() -> Self {
        Self::new(409, "Idempotency-Key reused with a different request body")
    }

    pub fn rate_limited(bucket: &str, retry_after: u32) -> Self {
        Self::with_hint(
            429,
            format!("rate limit exceeded for bucket '{bucket}'"),
            format!("retry after {retry_after}s"),
        )
    }

    /// The most usual cause of a status.
    pub fn typical(status: u16, request: &Request) -> Self {
        match status {
            401 => Self::bad_token("token expired"),
            403 => Self::new(403, "namespace not in token scope"),
            409 => Self::key_reused(),
            422 => Self::invalid("value error", String::from_utf8_lossy(&request.body)),
            500 => Self::Uncaught,
            _ => Self::new(status, "injected fault"),
        }
    }

    pub fn into_response(self) -> Option<Response> {
        match self {
            Self::Refused { status, code, detail, hint } => {
                Some(json(status, &json!({ "error": { "code": code, "detail": detail, "hint": hint } })))
            }
            Self::Uncaught => {
                Self::with_hint(500, "internal error", "check server logs with the X-Request-Id header value")
                    .into_response()
            }
            Self::Crashed => None,
        }
    }
}

pub(super) fn parse_body<T: DeserializeOwned>(request: &Request) -> Result<T, Failure> {
    serde_json::from_slice(&request.body)
        .map_err(|error| Failure::invalid(error, String::from_utf8_lossy(&request.body)))
}

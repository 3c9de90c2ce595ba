//! Wire types and pure decisions. Nothing here owns a socket, a table, a clock or an actor.

pub mod backoff;
pub mod delivery;
pub mod flow;
pub mod http;
pub mod musubi;
pub mod openclaw;
pub mod redact;
pub mod text;

//! Everything that opens a socket.

pub mod control;
pub mod http;
mod tls;

//! The library, driven through its public API against the sandbox. One binary, since linking is the slow part.

mod capture;
mod cli;
mod config;
mod crashes;
mod delivery;
mod network;
mod registry;
mod store;
mod support;

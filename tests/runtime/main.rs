//! The library, driven through its public API against the sandbox. One binary, since linking is the slow part.

mod batch;
mod capture;
mod cli;
mod config;
mod crashes;
mod delivery;
mod doctor;
mod import;
mod network;
mod recall;
mod registry;
mod store;
mod support;
mod tools;

//! Supervision, and one module per kind of actor. `root` puts them together.

mod board;
mod control;
pub mod dispatcher;
mod faults;
mod musubi;
mod outbox;
mod registry;
pub mod root;
mod sessions;
mod steering;
mod store;
mod supervision;
mod turns;

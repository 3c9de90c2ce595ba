//! Supervision, and one module per kind of actor. `root` puts them together.

mod board;
mod capsule;
mod control;
pub mod dispatcher;
mod faults;
mod gate;
mod musubi;
mod outbox;
mod registry;
pub mod root;
mod sessions;
mod steering;
mod store;
mod supervision;
mod turns;

//! Musubi: what a turn becomes, the core's wire, and its quotas.

pub mod batch;
pub mod memory;
pub mod quota;
pub mod turn;
pub mod wire;

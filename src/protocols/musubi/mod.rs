//! Musubi: what a turn becomes, the agent's tools, the core's wire, and its quotas.

pub mod batch;
pub mod memory;
pub mod quota;
pub mod recall;
pub mod render;
pub mod retrieval;
pub mod tools;
pub mod turn;
pub mod wire;

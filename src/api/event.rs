use super::{Plugin, wire};

wire! {
    /// What the runtime tells its host unasked.
    #[derive(Debug)]
    #[serde(tag = "event")]
    pub enum Event {
        Log { level: LogLevel, message: String },
        /// A plugin's health changed. No failure means that it recovered.
        Health { plugin: Plugin, failure: Option<String> },
        /// Whether the gate has anything to judge by, and whether a host that cannot reach it must block.
        #[serde(rename_all = "camelCase")]
        Gates { active: bool, enforces_tools: bool, enforces_prompts: bool },
    }

    #[derive(Debug, Copy, Eq)]
    pub enum LogLevel {
        Info,
        Warn,
        Error,
    }
}

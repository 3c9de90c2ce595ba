use super::{Plugin, wire};

wire! {
    /// What the runtime tells its host unasked.
    #[derive(Debug)]
    #[serde(tag = "event")]
    pub enum Event {
        Log { level: LogLevel, message: String },
        /// A plugin's health changed. No failure means that it recovered.
        Health { plugin: Plugin, failure: Option<String> },
    }

    #[derive(Debug, Copy, Eq)]
    pub enum LogLevel {
        Info,
        Warn,
        Error,
    }
}

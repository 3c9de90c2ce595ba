use super::wire;

wire! {
    /// Why a request failed. The message names the cause and never holds a secret.
    #[derive(Debug, thiserror::Error)]
    #[error("{message}")]
    pub struct Error {
        pub code: ErrorCode,
        pub message: String,
    }

    #[derive(Debug, Copy, Eq)]
    pub enum ErrorCode {
        /// The request is malformed or past a limit. Repeating it cannot help.
        Invalid,
        /// The transport it came by lacks the authority.
        Forbidden,
        NotFound,
        /// The part that serves it is paused, parked, stopped or misconfigured. Nothing was done.
        Unavailable,
        /// A queue or quota is full. Nothing was done.
        Overloaded,
        /// The request crashed its actor every time it was tried.
        Poison,
        /// It was cut off after it began, so it may or may not have taken effect.
        Interrupted,
        /// The store could not commit it.
        Storage,
    }
}

impl ErrorCode {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into() }
    }
}

//! The one error type, and what it tells the caller to do.

use std::panic::Location;
use std::sync::Arc;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, broadly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a row is wrong, or past a limit.
    InvalidInput,
    /// A file is not a whole, unaltered index.
    Corrupt,
    /// The operating system refused a read or a write.
    Io,
    /// A GPU was asked for, and the host shows none.
    NoDevice,
}

/// What the caller should do about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Advice {
    /// The same call may succeed later.
    Retry,
    /// The same call will fail again: change it, or what it reads.
    FixCall,
    /// This process cannot use the device again.
    RetireDevice,
}

/// A failure, with its cause and what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Details>);

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    advice: Advice,
    message: String,
    location: &'static Location<'static>,
}

impl Error {
    #[track_caller]
    pub(crate) fn new(kind: ErrorKind, advice: Advice, message: impl Into<String>) -> Self {
        let (message, location) = (message.into(), Location::caller());
        Self(Arc::new(Details { kind, advice, message, location }))
    }

    #[track_caller]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, Advice::FixCall, message)
    }

    #[track_caller]
    pub(crate) fn corrupt(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Corrupt, Advice::FixCall, message)
    }

    /// `doing` completes "cannot …", as in "read index.ww".
    #[track_caller]
    pub(crate) fn io(doing: impl std::fmt::Display, cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, Advice::FixCall, format!("cannot {doing}: {cause}"))
    }

    /// What went wrong, broadly.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What to do about it.
    pub fn advice(&self) -> Advice {
        self.0.advice
    }

    /// Where in warpwalk's source the failure was noticed.
    pub fn location(&self) -> &'static Location<'static> {
        self.0.location
    }
}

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
    /// A GPU is present, but its driver is missing, too old or at odds with the GPU.
    DriverMismatch,
    /// A GPU is present, but cannot be used now.
    DeviceUnavailable,
    /// The GPU or the host has no room.
    OutOfMemory,
    /// The GPU has faulted, and stays unusable until the process restarts.
    DeviceLost,
    /// The call cannot be made while a CUDA graph is being captured.
    Capture,
    /// This process was forked after CUDA started.
    Forked,
    /// The driver refused a call, and the GPU is still usable.
    Driver,
    /// The caller asked for a build, a load or a save to stop.
    Cancelled,
    /// Too many asynchronous searches are waiting.
    Busy,
    /// The file has changed since this index loaded or saved it.
    Conflict,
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

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    advice: Advice,
    message: String,
    location: &'static Location<'static>,
    driver: Option<DriverFailure>,
    shortfall: Option<Shortfall>,
}

/// What the CUDA driver said.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DriverFailure {
    /// The `CUresult`, such as 700.
    pub code: u32,
    /// The driver's name for it, such as `CUDA_ERROR_ILLEGAL_ADDRESS`.
    pub name: String,
    /// The call that returned it, such as `cuStreamSynchronize`.
    pub operation: &'static str,
}

/// An allocation that did not fit on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortfall {
    /// The bytes asked for.
    pub wanted: usize,
    /// The bytes free at that moment.
    pub free: usize,
}

impl Error {
    #[track_caller]
    pub(crate) fn new(kind: ErrorKind, advice: Advice, message: impl Into<String>) -> Self {
        let message = message.into();
        let location = Location::caller();
        Self(Arc::new(Details { kind, advice, message, location, driver: None, shortfall: None }))
    }

    pub(crate) fn with_driver(mut self, failure: DriverFailure) -> Self {
        Arc::make_mut(&mut self.0).driver = Some(failure);
        self
    }

    pub(crate) fn with_shortfall(mut self, shortfall: Shortfall) -> Self {
        Arc::make_mut(&mut self.0).shortfall = Some(shortfall);
        self
    }

    /// The same cause, with other consequences.
    pub(crate) fn recast(mut self, kind: ErrorKind, advice: Advice) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.kind = kind;
        details.advice = advice;
        self
    }

    /// Adds a clause to the message.
    pub(crate) fn noting(mut self, note: impl std::fmt::Display) -> Self {
        Arc::make_mut(&mut self.0).message += &format!("; {note}");
        self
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

    /// For `work` that a write can do without.
    pub(crate) fn unless_out_of_memory(self, work: &str) -> Result<()> {
        if self.kind() != ErrorKind::OutOfMemory {
            return Err(self);
        }
        tracing::warn!("{work} is put off for lack of memory");
        Ok(())
    }

    /// What went wrong, broadly.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What to do about it.
    pub fn advice(&self) -> Advice {
        self.0.advice
    }

    /// The driver's code, its name and the call that returned it, if the driver reported the failure.
    pub fn driver(&self) -> Option<&DriverFailure> {
        self.0.driver.as_ref()
    }

    /// The bytes wanted and free, if an allocation did not fit on the GPU.
    pub fn shortfall(&self) -> Option<Shortfall> {
        self.0.shortfall
    }

    /// Where in warpwalk's source the failure was noticed.
    pub fn location(&self) -> &'static Location<'static> {
        self.0.location
    }
}

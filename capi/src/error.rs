//! Turns every failure, and every panic, into an error that C can read.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use warpwalk::ErrorKind;

pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, broadly. Later versions may add kinds.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Kind {
    /// There is no error.
    None = 0,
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
    /// The caller asked for a build or a load to stop.
    Cancelled,
    /// Too many searches are waiting.
    Busy,
    /// The file has changed since this index loaded or saved it.
    Conflict,
    /// A failure that warpwalk does not foresee: a Rust panic.
    Internal,
}

/// What to do about an error.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Advice {
    /// There is no error.
    None = 0,
    /// The same call may succeed later.
    Retry,
    /// The same call will fail again: change it, or what it reads.
    FixCall,
    /// This process cannot use the device again.
    RetireDevice,
}

/// A failure, with its cause and what to do about it.
pub struct Error {
    kind: Kind,
    advice: Advice,
    message: CString,
    driver_code: u32,
}

impl Error {
    pub fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(Kind::InvalidInput, message.as_ref())
    }

    fn new(kind: Kind, message: &str) -> Self {
        Self { kind, advice: Advice::FixCall, message: c_string(message), driver_code: 0 }
    }
}

impl From<warpwalk::Error> for Error {
    fn from(error: warpwalk::Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::InvalidInput => Kind::InvalidInput,
            ErrorKind::Corrupt => Kind::Corrupt,
            ErrorKind::Io => Kind::Io,
            ErrorKind::NoDevice => Kind::NoDevice,
            ErrorKind::DriverMismatch => Kind::DriverMismatch,
            ErrorKind::DeviceUnavailable => Kind::DeviceUnavailable,
            ErrorKind::OutOfMemory => Kind::OutOfMemory,
            ErrorKind::DeviceLost => Kind::DeviceLost,
            ErrorKind::Capture => Kind::Capture,
            ErrorKind::Forked => Kind::Forked,
            ErrorKind::Driver => Kind::Driver,
            ErrorKind::Cancelled => Kind::Cancelled,
            ErrorKind::Busy => Kind::Busy,
            ErrorKind::Conflict => Kind::Conflict,
            _ => Kind::Internal,
        };
        let advice = match error.advice() {
            warpwalk::Advice::Retry => Advice::Retry,
            warpwalk::Advice::RetireDevice => Advice::RetireDevice,
            _ => Advice::FixCall,
        };
        let driver_code = error.driver().map_or(0, |failure| failure.code);
        Self { kind, advice, message: c_string(&error.to_string()), driver_code }
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Runs the body of an exported function. A panic that left it would abort the caller's process.
pub fn guard(body: impl FnOnce() -> Result<()>) -> Option<Box<Error>> {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::new(Kind::Internal, &format!("warpwalk panicked: {}", cause.unwrap_or("no cause given"))))
    });
    outcome.err().map(Box::new)
}

/// Drops a handle. C has no way to hear of a panic here, but the panic hook prints it.
pub fn free<T>(handle: Option<Box<T>>) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(handle)));
}

/// What went wrong. NULL gives WARPWALK_KIND_NONE.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_error_kind(error: Option<&Error>) -> Kind {
    error.map_or(Kind::None, |error| error.kind)
}

/// What to do about it. NULL gives WARPWALK_ADVICE_NONE.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_error_advice(error: Option<&Error>) -> Advice {
    error.map_or(Advice::None, |error| error.advice)
}

/// The cause in words, valid until the error is freed. NULL gives "".
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_error_message(error: Option<&Error>) -> *const c_char {
    error.map_or(c"", |error| &error.message).as_ptr()
}

/// The CUresult, if the CUDA driver reported the failure, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_error_driver_code(error: Option<&Error>) -> u32 {
    error.map_or(0, |error| error.driver_code)
}

#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_error_free(error: Option<Box<Error>>) {
    free(error);
}

//! A GPU's primary context, and the first fault that it met.
//!
//! 1. Every driver call is made under [`Context::enter`], which leaves the thread as it found it.
//! 2. The first fatal error retires the context. Every later failure and entry reports that cause.
//! 3. A retired context releases nothing, since queued work can no longer be shown to have ended.

use std::marker::PhantomData;
use std::sync::Arc;
// The flag only says how to wait, so loom has nothing to model.
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{CUdevice_attribute, CUstreamCaptureMode};

use super::in_flight::InFlightOps;
use crate::cuda::driver::fork;
use crate::cuda::driver::status;
use crate::cuda::driver::{Driver, Handle, RawContext};
use crate::types::{Advice, Error, ErrorKind, Result};
use crate::util::sync::OnceLock;

/// Makes a driver call, and checks its result against the context.
macro_rules! call {
    ($context:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $context.check(stringify!($name), $context.driver.$name($($argument),*))
    };
}
pub(crate) use call;

pub(crate) struct Context {
    pub driver: Arc<dyn Driver>,
    pub raw: RawContext,
    pub ordinal: u32,
    pub device: i32,
    pub in_flight: InFlightOps,
    fault: OnceLock<Error>,
    has_spinner: AtomicBool,
}

impl Context {
    /// Shares the primary context with the rest of the process, so it sets no flag and never resets it.
    pub fn retain(driver: Arc<dyn Driver>, ordinal: u32) -> Result<Arc<Self>> {
        let mut device = 0;
        let mut raw = Handle::NULL;
        // SAFETY: the driver has started, and checks the ordinal.
        unsafe {
            status::check(&*driver, "cuDeviceGet", driver.cuDeviceGet(&mut device, ordinal as i32))?;
            let code = driver.cuDevicePrimaryCtxRetain(&mut raw, device);
            status::check(&*driver, "cuDevicePrimaryCtxRetain", code)?;
        }
        Ok(Arc::new(Self {
            driver,
            raw,
            ordinal,
            device,
            in_flight: InFlightOps::default(),
            fault: OnceLock::new(),
            has_spinner: AtomicBool::new(false),
        }))
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the device is the driver's own.
        unsafe { call!(self, cuDeviceGetAttribute(&mut value, attribute, self.device)) }?;
        Ok(value as usize)
    }

    /// One waiting thread at a time may keep its core, since a wake-up takes as long as a small search.
    pub fn spin_turn(&self) -> Option<SpinTurn<'_>> {
        (!self.has_spinner.swap(true, Ordering::Relaxed)).then(|| SpinTurn(&self.has_spinner))
    }

    /// Fails in a forked child, and after a fault.
    pub fn usable(&self) -> Result<()> {
        fork::check()?;
        self.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Makes the context current, and relaxes the thread's capture mode: in the default mode, our
    /// allocations and waits would ruin a capture on any thread.
    pub fn enter(&self) -> Result<Entered<'_>> {
        self.usable()?;
        // SAFETY: the context is retained while `self` lives.
        unsafe { call!(self, cuCtxPushCurrent(self.raw)) }?;
        let mut entered = Entered { context: self, earlier_mode: None, on_this_thread: PhantomData };
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
        // SAFETY: the mode is a valid one.
        unsafe { call!(self, cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        entered.earlier_mode = Some(mode);
        Ok(entered)
    }

    #[track_caller]
    pub fn check(&self, operation: &'static str, code: u32) -> Result<()> {
        status::check(&*self.driver, operation, code).map_err(|error| match error.advice() {
            Advice::RetireDevice => self.retire(error),
            _ => self.fault.get().cloned().unwrap_or(error),
        })
    }

    /// Returns the first cause, which may be another thread's.
    fn retire(&self, cause: Error) -> Error {
        let cause = match cause.kind() {
            ErrorKind::DriverMismatch => cause,
            _ => cause
                .recast(ErrorKind::DeviceLost, Advice::RetireDevice)
                .noting(format_args!("cuda:{} is lost until the process restarts", self.ordinal))
                .noting(format_args!("in flight: {}", self.in_flight.describe())),
        };
        self.fault.get_or_init(|| cause).clone()
    }

    /// Gives something back, from a `Drop`. A failure leaks it.
    pub fn release(&self, release: impl FnOnce() -> Result<()>) {
        if self.usable().is_ok()
            && let Err(error) = self.enter().and_then(|_entered| release())
        {
            tracing::warn!(%error, "a GPU resource was leaked");
        }
    }

    /// Puts queued work before whatever follows, from a `Drop`. A failure retires the context, so that
    /// nothing which the work may still use is freed or used again.
    pub fn settle(&self, order: impl FnOnce() -> Result<()>) {
        if self.usable().is_ok()
            && let Err(error) = self.enter().and_then(|_entered| order())
        {
            self.retire(error);
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.usable().is_ok() {
            // SAFETY: this matches the retain, and everything made in the context held an `Arc` of it.
            unsafe { self.driver.cuDevicePrimaryCtxRelease(self.device) };
        }
    }
}

pub(crate) struct SpinTurn<'a>(&'a AtomicBool);

impl Drop for SpinTurn<'_> {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

/// Restores the thread's context and capture mode.
pub(crate) struct Entered<'a> {
    context: &'a Context,
    earlier_mode: Option<u32>,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        // A failure here changes no result, and a fatal one is kept for the next call.
        if let Some(mut mode) = self.earlier_mode {
            // SAFETY: the mode came from the driver.
            let _ = unsafe { call!(self.context, cuThreadExchangeStreamCaptureMode(&mut mode)) };
        }
        let mut popped = Handle::NULL;
        // SAFETY: this matches the push, on the same thread.
        let _ = unsafe { call!(self.context, cuCtxPopCurrent(&mut popped)) };
    }
}

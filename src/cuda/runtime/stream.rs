//! Streams and events. Every method but `Drop` needs the context entered.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{CUevent_flags, CUstream_flags, CUstreamCaptureStatus};

use super::context::{Context, SpinTurn, call};
use crate::cuda::driver::{Handle, NOT_READY, RawEvent, RawStream, SUCCESS};
use crate::types::{Error, Result};

/// How long the host watches for work to end before it leaves the wait to the driver, which alone can tell slow work
/// from a fault. The simulated driver runs work only when it is waited for, so under test nothing is watched.
pub(crate) const WATCH_TIME: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_millis(5) };

/// Whose blocks start first when several streams have work. None interrupts a block that is running.
#[derive(Clone, Copy)]
pub(crate) enum Priority {
    /// That of other libraries' streams.
    Usual = 0,
    Raised = -1,
    /// The driver makes it the highest that the card has.
    Highest = -100,
}

/// A live stream, ours or the caller's.
#[derive(Clone, Copy)]
pub(crate) struct StreamRef<'a> {
    pub context: &'a Arc<Context>,
    raw: RawStream,
}

impl<'a> StreamRef<'a> {
    /// Borrows the caller's stream, and says whether it is capturing.
    ///
    /// # Safety
    /// `handle` is a `CUstream` that lives for `'a`.
    pub unsafe fn foreign(context: &'a Arc<Context>, handle: usize) -> Result<(Self, bool)> {
        let raw = Handle(std::ptr::with_exposed_provenance_mut(handle));
        let mut status = 0;
        let mut owner = Handle::NULL;
        // SAFETY: the stream is live, and neither call disturbs a capture.
        unsafe {
            call!(context, cuStreamIsCapturing(raw, &mut status))?;
            call!(context, cuStreamGetCtx(raw, &mut owner))?;
        }
        if owner.0 != context.raw.0 {
            let ordinal = context.ordinal;
            return Err(Error::invalid(format!(
                "the stream is not of the primary context of cuda:{ordinal}"
            )));
        }
        Ok((Self { context, raw }, status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE as u32))
    }

    pub fn raw(self) -> RawStream {
        self.raw
    }

    /// Unlike the handle, this is never reused, and differs between threads' default streams.
    pub fn id(self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the stream is live.
        unsafe { call!(self.context, cuStreamGetId(self.raw, &mut id)) }?;
        Ok(id)
    }

    pub fn record(self, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        unsafe { call!(self.context, cuEventRecord(event.raw, self.raw)) }
    }

    /// Makes later work on the stream wait, on the GPU, for the event's latest record.
    pub fn wait(self, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        unsafe { call!(self.context, cuStreamWaitEvent(self.raw, event.raw, 0)) }
    }

    /// Gives the turn to spin if it is free. Otherwise it sleeps until the stream is idle.
    pub fn spin_or_sleep(self) -> Option<SpinTurn<'a>> {
        self.context.spin_turn().or_else(|| {
            // The wait that follows makes up for a failure here, and reports any fault.
            _ = Event::sleeping(self.context)
                .and_then(|idle| self.record(&idle).and_then(|()| idle.synchronize()));
            None
        })
    }

    pub fn synchronize(self) -> Result<()> {
        let _turn = self.spin_or_sleep();
        // SAFETY: the stream is live.
        unsafe { call!(self.context, cuStreamSynchronize(self.raw)) }
    }

    /// Records `event` after work that is being abandoned, or failing that, waits for the work.
    pub fn fence(self, event: &Event) {
        self.context.settle(|| self.record(event).or_else(|_| self.synchronize()));
    }

    pub fn fill(self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the stream is live, and the driver checks the range.
        unsafe { call!(self.context, cuMemsetD8Async(address, byte, bytes, self.raw)) }
    }

    /// # Safety
    /// `from` stays alive and unchanged until the copy has run.
    pub unsafe fn copy_in(self, to: u64, from: &[u8]) -> Result<()> {
        if from.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller keeps the source, and the driver checks the target.
        unsafe { call!(self.context, cuMemcpyHtoDAsync(to, from.as_ptr(), from.len(), self.raw)) }
    }

    /// # Safety
    /// `to` stays alive and untouched until the copy has run.
    pub unsafe fn copy_out(self, to: &mut [u8], from: u64) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller keeps the target, and the driver checks the source.
        unsafe { call!(self.context, cuMemcpyDtoHAsync(to.as_mut_ptr(), from, to.len(), self.raw)) }
    }
}

/// A stream of our own. It does not synchronise with the legacy default stream.
pub(crate) struct OwnedStream {
    context: Arc<Context>,
    raw: RawStream,
}

impl OwnedStream {
    pub fn new(context: &Arc<Context>, priority: Priority) -> Result<Self> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        let mut raw = Handle::NULL;
        // SAFETY: the flag is a valid one.
        unsafe { call!(context, cuStreamCreateWithPriority(&mut raw, flags, priority as i32)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn get(&self) -> StreamRef<'_> {
        StreamRef { context: &self.context, raw: self.raw }
    }

    /// Waits for the stream, from a `Drop`.
    pub fn drain(&self) {
        self.context.settle(|| self.get().synchronize());
    }
}

impl Drop for OwnedStream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and may be destroyed with work pending.
        self.context.release(|| unsafe { call!(self.context, cuStreamDestroy(self.raw)) });
    }
}

/// An event. Until it is first recorded it counts as complete, and so orders nothing.
pub(crate) struct Event {
    context: Arc<Context>,
    raw: RawEvent,
}

impl Event {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Self::with_flags(context, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)
    }

    /// One that puts its waiters to sleep.
    pub fn sleeping(context: &Arc<Context>) -> Result<Self> {
        use CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
        Self::with_flags(context, CU_EVENT_DISABLE_TIMING as u32 | CU_EVENT_BLOCKING_SYNC as u32)
    }

    pub fn timed(context: &Arc<Context>) -> Result<Self> {
        Self::with_flags(context, CUevent_flags::CU_EVENT_DEFAULT as u32)
    }

    fn with_flags(context: &Arc<Context>, flags: u32) -> Result<Self> {
        let mut raw = Handle::NULL;
        // SAFETY: the flag is a valid one.
        unsafe { call!(context, cuEventCreate(&mut raw, flags)) }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is live.
        match unsafe { self.context.driver.cuEventQuery(self.raw) } {
            NOT_READY => Ok(false),
            code => self.context.check("cuEventQuery", code).map(|()| true),
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(self.context, cuEventSynchronize(self.raw)) }
    }

    /// As [`synchronize`](Self::synchronize), but a lone waiter first stays awake for a while.
    pub fn watch(&self) -> Result<()> {
        if let Some(_turn) = self.context.spin_turn() {
            let start = Instant::now();
            while start.elapsed() < WATCH_TIME {
                if self.is_complete()? {
                    return Ok(());
                }
            }
        }
        self.synchronize()
    }

    /// Waits for the event, from a `Drop`.
    pub fn drain(&self) {
        self.context.settle(|| self.synchronize());
    }

    /// The time between two timed events. The code is not judged: a measurement never retires a GPU.
    pub fn since(&self, start: &Self) -> Option<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both are live.
        let code = unsafe { self.context.driver.cuEventElapsedTime(&mut milliseconds, start.raw, self.raw) };
        Duration::try_from_secs_f32(milliseconds / 1e3).ok().filter(|_| code == SUCCESS)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and may be destroyed while pending.
        self.context.release(|| unsafe { call!(self.context, cuEventDestroy(self.raw)) });
    }
}

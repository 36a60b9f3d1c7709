//! Lets the caller's CUDA graph own what its captured launches use.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{CUstreamCaptureStatus, CUuserObject_flags};

use super::context::{Context, call};
use super::gpu::Gpu;
use super::stream::StreamRef;
use crate::cuda::driver::{Handle, RawUserObject};
use crate::types::{Advice, Error, ErrorKind, Result};

pub(crate) trait GraphOwned: Send + Sync + 'static {
    fn gpu(&self) -> &Arc<Gpu>;
}

/// Keeps `owned` alive until the graph that `stream` is capturing, and every copy and replay of it, is gone.
pub(crate) fn give_to_graph<T: GraphOwned>(stream: StreamRef<'_>, owned: &Arc<T>) -> Result<()> {
    let context = stream.context;
    let mut status = 0;
    let mut graph = Handle::NULL;
    // SAFETY: the stream is live, and the outputs that are null are optional.
    unsafe {
        call!(
            context,
            cuStreamGetCaptureInfo(stream.raw(), &mut status, null_mut(), &mut graph, null_mut(), null_mut())
        )
    }?;
    if status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE as u32 {
        let message = "an earlier error invalidated the stream's capture: end it, and capture again";
        return Err(Error::new(ErrorKind::Capture, Advice::FixCall, message));
    }
    let mut raw = Handle::NULL;
    let payload = Arc::as_ptr(owned).cast_mut().cast();
    let flags = CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
    // SAFETY: the destructor cannot run before `object` is dropped, and by then it has its reference.
    unsafe { call!(context, cuUserObjectCreate(&mut raw, payload, orphan::<T>, 1, flags)) }?;
    std::mem::forget(owned.clone());
    let object = UserObject { context, raw };
    // SAFETY: the graph is live while its stream captures.
    unsafe { call!(context, cuGraphRetainUserObject(graph, object.raw, 1, 0)) }
}

/// Runs on the driver's own thread, where CUDA calls are forbidden, so it leaves the release for later.
unsafe extern "C" fn orphan<T: GraphOwned>(payload: *mut c_void) {
    // SAFETY: this is the reference that `give_to_graph` forgot, and the driver calls this once.
    let owned = unsafe { Arc::from_raw(payload.cast::<T>().cast_const()) };
    owned.gpu().clone().orphans.push(owned);
}

struct UserObject<'a> {
    context: &'a Context,
    raw: RawUserObject,
}

impl Drop for UserObject<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the reference that the object was created with.
        self.context.release(|| unsafe { call!(self.context, cuUserObjectRelease(self.raw, 1)) });
    }
}

//! What each of the driver's result codes means for the caller.

use std::ffi::CStr;

use cudarc::driver::sys::CUresult;

use super::calls::Driver;
use crate::types::{Advice, DriverFailure, Error, ErrorKind, Result};

pub(crate) const SUCCESS: u32 = CUresult::CUDA_SUCCESS as u32;
pub(crate) const NOT_INITIALIZED: u32 = CUresult::CUDA_ERROR_NOT_INITIALIZED as u32;
pub(crate) const STUB_LIBRARY: u32 = CUresult::CUDA_ERROR_STUB_LIBRARY as u32;
pub(crate) const NO_DEVICE: u32 = CUresult::CUDA_ERROR_NO_DEVICE as u32;
pub(crate) const NOT_READY: u32 = CUresult::CUDA_ERROR_NOT_READY as u32;

/// Only codes known to leave the context usable are spared: any other, known or not, retires it.
fn meaning(operation: &str, code: u32) -> (ErrorKind, Advice) {
    match code {
        2 => (ErrorKind::OutOfMemory, Advice::Retry),
        // A call to the operating system failed, as one does that would pin more than it allows.
        304 if operation.contains("Alloc") || operation == "cuMemHostRegister" => {
            (ErrorKind::OutOfMemory, Advice::Retry)
        }
        304 => (ErrorKind::Driver, Advice::Retry),
        // Compute mode, daemons not ready, and an MPS server that is not ready or is full.
        46 | 802 | 807..=809 => (ErrorKind::DeviceUnavailable, Advice::Retry),
        // A bad value, device, context, handle, state or launch shape, or a forbidden or missing feature.
        1 | 101 | 201 | 400 | 401 | 701 | 720 | 800 | 801 => (ErrorKind::Driver, Advice::FixCall),
        900..=908 => (ErrorKind::Capture, Advice::FixCall),
        // A stub, an image that this driver or GPU cannot run, or driver parts of different versions.
        34 | 200 | 209 | 218 | 221..=223 | 803 | 804 => (ErrorKind::DriverMismatch, Advice::RetireDevice),
        _ => (ErrorKind::DeviceLost, Advice::RetireDevice),
    }
}

/// Turns what `operation` returned into a result.
#[track_caller]
pub(crate) fn check(driver: &dyn Driver, operation: &'static str, code: u32) -> Result<()> {
    if code == SUCCESS {
        return Ok(());
    }
    let (kind, advice) = meaning(operation, code);
    let name = name(driver, code);
    let message = format!("{operation} failed with {name} ({code})");
    Err(Error::new(kind, advice, message).with_driver(DriverFailure { code, name, operation }))
}

fn name(driver: &dyn Driver, code: u32) -> String {
    let mut name = std::ptr::null();
    // SAFETY: the call takes any code, and needs no context.
    if unsafe { driver.cuGetErrorName(code, &mut name) } != SUCCESS || name.is_null() {
        return "an unknown code".to_owned();
    }
    // SAFETY: the driver gave a static string that ends in a zero.
    unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned()
}

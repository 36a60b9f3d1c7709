//! Says whether a device works, and if not, why and what to do.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use crate::arguments::{make, text};
use crate::error::{Error, c_string, free};

/// The state of a device.
#[repr(u32)]
pub enum Status {
    /// It built a small index, and searched it correctly.
    Working,
    /// The host exposes no such GPU, or CUDA_VISIBLE_DEVICES hides it.
    Absent,
    /// The driver is missing, a stub, too old, or at odds with itself or the GPU.
    Mismatched,
    /// The GPU is busy, full, not ready or faulty, or this process cannot use it.
    Unavailable,
}

/// What warpwalk_doctor found. Only read it. It owns all that it points to, and a string that is unknown or does
/// not apply is "".
#[repr(C)]
pub struct Diagnosis {
    status: Status,
    /// What was examined: "cpu" or "cuda:N".
    device: *const c_char,
    /// What is wrong.
    cause: *const c_char,
    /// What a person can do about it.
    remedy: *const c_char,
    /// The failure itself, or NULL.
    error: *const Error,
    /// The GPU's name.
    gpu: *const c_char,
    /// The version of the CUDA driver API, such as "13.0".
    cuda: *const c_char,
    /// The release of the kernel driver.
    kernel_driver: *const c_char,
    /// The release of the user-space driver.
    user_driver: *const c_char,
    /// The version of warpwalk.
    version: *const c_char,
}

impl From<warpwalk::Diagnosis> for Diagnosis {
    fn from(found: warpwalk::Diagnosis) -> Self {
        let owned = |text: Option<&str>| c_string(text.unwrap_or_default()).into_raw().cast_const();
        let problem = found.problem.as_ref();
        Self {
            status: match found.status {
                warpwalk::Status::Working => Status::Working,
                warpwalk::Status::Absent => Status::Absent,
                warpwalk::Status::Mismatched => Status::Mismatched,
                warpwalk::Status::Unavailable => Status::Unavailable,
            },
            device: owned(Some(&found.backend.to_string())),
            cause: owned(problem.map(|problem| &*problem.cause)),
            remedy: owned(problem.map(|problem| &*problem.remedy)),
            error: problem
                .map_or(std::ptr::null(), |problem| Box::into_raw(Box::new(problem.error.clone().into()))),
            gpu: owned(found.stack.gpu.as_deref()),
            cuda: owned(found.stack.cuda.as_deref()),
            kernel_driver: owned(found.stack.kernel_driver.as_deref()),
            user_driver: owned(found.stack.user_driver.as_deref()),
            version: owned(Some(found.version)),
        }
    }
}

impl Drop for Diagnosis {
    fn drop(&mut self) {
        let Self { device, cause, remedy, gpu, cuda, kernel_driver, user_driver, version, .. } = *self;
        for text in [device, cause, remedy, gpu, cuda, kernel_driver, user_driver, version] {
            // SAFETY: each came from `into_raw`, and C only reads them.
            drop(unsafe { CString::from_raw(text.cast_mut()) });
        }
        if !self.error.is_null() {
            // SAFETY: as above.
            drop(unsafe { Box::from_raw(self.error.cast_mut()) });
        }
    }
}

/// Examines `device` by building a small index on it and checking its answers. "auto" means the first GPU.
/// A device that does not work is a diagnosis, not an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_doctor(
    device: *const c_char,
    out: Option<&mut MaybeUninit<*mut Diagnosis>>,
) -> Option<Box<Error>> {
    // SAFETY: the header's contract.
    make(out, || Ok(warpwalk::doctor(unsafe { text(device, "device") }?.parse()?).into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_diagnosis_free(diagnosis: Option<Box<Diagnosis>>) {
    free(diagnosis);
}

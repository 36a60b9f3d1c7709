//! What a person can do about each way in which a GPU fails to start.

use super::fork;
use super::status::{NO_DEVICE, NOT_INITIALIZED};
use crate::types::{Error, ErrorKind};

fn remedy(error: &Error) -> &'static str {
    match (error.kind(), error.driver().map(|failure| failure.code)) {
        (ErrorKind::NoDevice, _) => {
            "if there should be a GPU, check its number, CUDA_VISIBLE_DEVICES and a container's --gpus"
        }
        (ErrorKind::Forked, _) => fork::REMEDY,
        (ErrorKind::OutOfMemory, _) => "free some GPU memory: nvidia-smi lists the processes that hold it",
        // What the driver says in a child that was forked after another library started CUDA.
        (_, Some(NOT_INITIALIZED)) => {
            "if this process was forked after CUDA started, use spawn instead of fork"
        }
        (_, Some(46)) => "end the process that holds the GPU, or set its compute mode with nvidia-smi -c 0",
        (_, Some(NO_DEVICE)) => {
            "check that the nvidia kernel module is loaded, that this user may open /dev/nvidia*, \
             and that CUDA_VISIBLE_DEVICES names a GPU"
        }
        (_, Some(101)) => "check that CUDA_VISIBLE_DEVICES names no GPU twice",
        (_, Some(209)) => "use a GPU of compute capability 8.0 or later, other than a Jetson",
        (_, Some(200 | 218 | 222)) => {
            "update the NVIDIA driver: this one cannot compile kernels for this GPU"
        }
        (_, Some(221)) => "install the driver's libnvidia-ptxjitcompiler",
        (_, Some(223)) => "unset CUDA_DISABLE_PTX_JIT",
        (_, Some(802)) => "start nvidia-fabricmanager, or wait until it is ready",
        (_, Some(803)) => {
            "reboot if the driver was updated, or else use the libcuda.so.1 of the kernel driver's version"
        }
        (_, Some(804)) => "take the cuda-compat folder off the library path: this GPU cannot use it",
        (_, Some(805..=809)) => "check the MPS server, or wait until it has room",
        (ErrorKind::DriverMismatch, _) => {
            "install NVIDIA driver 525 or later, whole, and put its libcuda.so.1 first on the library path"
        }
        _ => "try a new process, and if that fails too, look for NVRM and Xid lines in dmesg",
    }
}

pub(crate) fn with_remedy(error: Error) -> Error {
    let remedy = remedy(&error);
    error.noting(remedy)
}

/// The message without its remedy, and the remedy.
pub(crate) fn cause_and_remedy(error: &Error) -> (String, &'static str) {
    let remedy = remedy(error);
    (error.to_string().replace(&format!("; {remedy}"), ""), remedy)
}

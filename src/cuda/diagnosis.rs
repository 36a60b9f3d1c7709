//! Tells a host with no GPU from one whose GPU is broken.
//!
//! The verdict is an error's kind: `NoDevice` (absent), `DriverMismatch` or `DeviceUnavailable`.

use super::codes::{NO_DEVICE, NOT_INITIALIZED, STUB_LIBRARY, SUCCESS};
use super::driver::Library;
use super::fork;
use crate::error::{Advice, Error, ErrorKind, Result};

const LIBRARY: &str = "libcuda.so.1";
const OLDEST_DRIVER: i32 = 12_000;
const INSTALL: &str =
    "install NVIDIA driver 525 or later, whole, and put its libcuda.so.1 on the library path";

/// What the host shows of its GPUs, without asking the driver.
pub(crate) struct Host {
    device_nodes: usize,
    /// The first entry of `CUDA_VISIBLE_DEVICES`: the driver stops reading at an invalid one.
    first_visible: Option<String>,
}

impl Host {
    pub fn observe() -> Self {
        let is_gpu = |name: &str| name.strip_prefix("nvidia").is_some_and(|n| n.parse::<u32>().is_ok());
        let nodes = std::fs::read_dir("/dev").into_iter().flatten().flatten();
        let device_nodes = nodes.filter(|node| node.file_name().to_str().is_some_and(is_gpu)).count();
        let first_visible = std::env::var("CUDA_VISIBLE_DEVICES")
            .ok()
            .map(|list| list.split(',').next().unwrap_or_default().trim().to_owned());
        Self { device_nodes, first_visible }
    }

    fn hides_every_gpu(&self) -> bool {
        let names_a_gpu = |entry: &str| {
            entry.parse::<usize>().is_ok() || entry.starts_with("GPU-") || entry.starts_with("MIG-")
        };
        self.first_visible.as_deref().is_some_and(|entry| !names_a_gpu(entry))
    }

    fn exposes_a_gpu(&self) -> bool {
        let first = self.first_visible.as_deref().and_then(|entry| entry.parse().ok()).unwrap_or(0);
        first < self.device_nodes
    }

    /// Loads the driver by its versioned name only: `libcuda.so` may be a toolkit's stub.
    pub fn load_driver(&self) -> Result<Library> {
        if self.hides_every_gpu() {
            return Err(Error::new(
                ErrorKind::NoDevice,
                Advice::FixCall,
                "CUDA_VISIBLE_DEVICES hides every GPU",
            ));
        }
        // SAFETY: the driver's initialisers have no preconditions.
        let library = unsafe { libloading::Library::new(LIBRARY) }.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            self.absent_unless_exposed(mismatch(format!("cannot load the NVIDIA driver: {cause}")))
        })?;
        // The driver starts threads of its own, so it is never unloaded.
        let library = &*Box::leak(Box::new(library));
        let missing = |symbol: &str| mismatch(format!("{LIBRARY} has no {symbol}")).noting(INSTALL);

        // The version comes first, because an old driver lacks some of the other calls.
        let mut version = 0;
        // SAFETY: this is the call's type in `cuda.h`, and it may come before `cuInit`.
        let code = unsafe {
            let get = library.get::<unsafe extern "C" fn(&mut i32) -> u32>("cuDriverGetVersion");
            get.map_err(|_| missing("cuDriverGetVersion"))?(&mut version)
        };
        if code == STUB_LIBRARY {
            return Err(self.absent_unless_exposed(mismatch(format!("{LIBRARY} is a toolkit's stub"))));
        }
        if code == SUCCESS && version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            let cause = format!("the driver supports CUDA {major}.{minor}, but 12.0 is needed");
            return Err(mismatch(cause).noting(INSTALL));
        }
        Library::resolve(library).map_err(missing)
    }

    /// Gives the verdict on a failure to start the driver, or to open a GPU.
    pub fn explain(&self, error: Error) -> Error {
        match (error.driver().map(|failure| failure.code), error.kind()) {
            (Some(NO_DEVICE | STUB_LIBRARY), _) => self.absent_unless_exposed(error),
            (Some(NOT_INITIALIZED), _) => error
                .recast(ErrorKind::DeviceUnavailable, Advice::RetireDevice)
                .noting(format_args!("if this process was forked after CUDA started, {}", fork::REMEDY)),
            (Some(_), ErrorKind::DriverMismatch) => error.noting(INSTALL),
            (Some(_), ErrorKind::DeviceLost | ErrorKind::Driver) => {
                let advice = error.advice();
                error.recast(ErrorKind::DeviceUnavailable, advice)
            }
            _ => error,
        }
    }

    fn absent_unless_exposed(&self, error: Error) -> Error {
        if self.exposes_a_gpu() {
            let error = error.recast(ErrorKind::DriverMismatch, Advice::RetireDevice);
            error.noting("yet this host has an NVIDIA device").noting(INSTALL)
        } else {
            error.recast(ErrorKind::NoDevice, Advice::FixCall).noting("this host shows no NVIDIA device")
        }
    }
}

#[track_caller]
fn mismatch(cause: String) -> Error {
    Error::new(ErrorKind::DriverMismatch, Advice::RetireDevice, cause)
}

//! The process's one driver, and its one [`Gpu`] for each ordinal.

// A static is never dropped, so nothing calls the driver after `main`. Loom has no statics.
use std::sync::{Arc, OnceLock};

use super::gpu::{Gpu, Switches};
use crate::cuda::driver::fork;
use crate::cuda::driver::status;
use crate::cuda::driver::{Driver, Host};
use crate::types::{Advice, Device, Error, ErrorKind, Result};

/// The GPU that `device` means, or `None` for the CPU.
pub(crate) fn select(device: Device) -> Result<Option<Arc<Gpu>>> {
    match device {
        Device::Cpu => Ok(None),
        Device::Cuda(ordinal) => open(ordinal).map(Some),
        Device::Auto => match open(0) {
            Ok(gpu) => Ok(Some(gpu)),
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(None),
            Err(error) => Err(error.noting("to run without the GPU, ask for the device `cpu`")),
        },
    }
}

/// As [`select`], for a `device` that must mean a GPU.
pub(crate) fn require(device: Device) -> Result<Arc<Gpu>> {
    let no_gpu = || Error::new(ErrorKind::NoDevice, Advice::FixCall, format!("`{device}` is not a GPU here"));
    select(device)?.ok_or_else(no_gpu)
}

/// The bytes that are free on `device`, which must mean a GPU. Other processes' use counts too.
pub fn free_bytes(device: Device) -> Result<usize> {
    require(device)?.free_bytes()
}

/// Only successes are kept, so a later call tries again. Racing threads each try, and one wins.
fn open(ordinal: u32) -> Result<Arc<Gpu>> {
    static SYSTEM: OnceLock<System> = OnceLock::new();
    fork::check()?;
    let system = match SYSTEM.get() {
        Some(system) => system,
        None => {
            let host = Host::observe();
            let started =
                System::start(Arc::new(host.load_driver()?)).map_err(|error| host.explain(error))?;
            SYSTEM.get_or_init(|| started)
        }
    };
    system.gpu(ordinal)
}

pub(crate) struct System {
    driver: Arc<dyn Driver>,
    gpus: Vec<OnceLock<Arc<Gpu>>>,
}

impl System {
    pub fn start(driver: Arc<dyn Driver>) -> Result<Self> {
        // SAFETY: the flags must be 0.
        status::check(&*driver, "cuInit", unsafe { driver.cuInit(0) })?;
        fork::watch();
        let mut count = 0;
        // SAFETY: the driver has started.
        status::check(&*driver, "cuDeviceGetCount", unsafe { driver.cuDeviceGetCount(&mut count) })?;
        if count == 0 {
            return Err(Error::new(ErrorKind::NoDevice, Advice::FixCall, "the driver shows no GPU"));
        }
        Ok(Self { driver, gpus: (0..count).map(|_| OnceLock::new()).collect() })
    }

    pub fn gpu(&self, ordinal: u32) -> Result<Arc<Gpu>> {
        let Some(place) = self.gpus.get(ordinal as usize) else {
            let message = format!("there is no cuda:{ordinal}: the driver shows {} GPUs", self.gpus.len());
            return Err(Error::new(ErrorKind::NoDevice, Advice::FixCall, message));
        };
        if let Some(gpu) = place.get() {
            return Ok(gpu.clone());
        }
        let opened = Gpu::open(self.driver.clone(), ordinal, Switches::from_environment())
            .map_err(|error| Host::observe().explain(error))?;
        Ok(place.get_or_init(|| Arc::new(opened)).clone())
    }
}

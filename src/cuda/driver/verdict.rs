//! Tells a host with no GPU from one whose GPU is broken.
//!
//! The verdict is an error's kind: `NoDevice` (absent), `DriverMismatch`, `Forked` or `DeviceUnavailable`.

use super::calls::Library;
use super::fork;
use super::host::{Exposure, Host};
use super::installed;
use super::installed::{Installed, LIBRARY};
use super::remedy::with_remedy;
use super::status::{NO_DEVICE, NOT_INITIALIZED, STUB_LIBRARY};
use crate::types::{Advice, Error, ErrorKind, Result};

const OLDEST_DRIVER: i32 = 12_000;

impl Host {
    pub fn load_driver(&self) -> Result<Library> {
        if self.exposure() == Exposure::AllHidden {
            return Err(Error::new(ErrorKind::NoDevice, Advice::FixCall, self.hiding()));
        }
        let installed = Installed::load().map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            self.absent_unless_exposed(mismatch(format!("cannot load the NVIDIA driver: {cause}")))
        })?;
        // The version comes first, because an old driver lacks some of the other calls.
        let fault = match installed.version() {
            Err(Some(STUB_LIBRARY)) => {
                let path = installed.path().unwrap_or_else(|| LIBRARY.into());
                let cause = format!("{} is a toolkit's stub, not a driver", path.display());
                return Err(self.absent_unless_exposed(mismatch(cause)));
            }
            Ok(version) if version < OLDEST_DRIVER => {
                format!("the driver supports CUDA {}, but 12.0 is needed", installed::dotted(version))
            }
            _ => match Library::resolve(installed.library()) {
                Ok(library) => return Ok(library),
                Err(symbol) => format!("{LIBRARY} has no {symbol}"),
            },
        };
        // An old driver that was left behind on a host with no GPU does no harm.
        Err(match installed.start() {
            Some(NO_DEVICE) => self.absent_unless_exposed(mismatch(fault)),
            _ => with_remedy(mismatch(fault)),
        })
    }

    /// Gives the verdict on a failure to start the driver, or to open a GPU.
    pub fn explain(&self, error: Error) -> Error {
        match (error.driver().map(|failure| failure.code), error.kind()) {
            (Some(NO_DEVICE | STUB_LIBRARY), _) | (_, ErrorKind::NoDevice) => {
                self.absent_unless_exposed(error)
            }
            (Some(NOT_INITIALIZED), _) if fork::is_child() => {
                with_remedy(error.recast(ErrorKind::Forked, Advice::RetireDevice))
            }
            (_, ErrorKind::DeviceLost | ErrorKind::Driver) => {
                let advice = error.advice();
                with_remedy(error.recast(ErrorKind::DeviceUnavailable, advice))
            }
            _ => with_remedy(error),
        }
    }

    fn absent_unless_exposed(&self, error: Error) -> Error {
        let absent = error.clone().recast(ErrorKind::NoDevice, Advice::FixCall);
        match self.exposure() {
            Exposure::Nothing => absent.noting("this host shows no NVIDIA device"),
            Exposure::AllHidden | Exposure::OtherNamed => absent.noting(self.hiding()),
            Exposure::Exposed => {
                let error = error.recast(ErrorKind::DriverMismatch, Advice::RetireDevice);
                with_remedy(error.noting("yet this host has an NVIDIA device"))
            }
        }
    }

    fn hiding(&self) -> String {
        format!("CUDA_VISIBLE_DEVICES is {:?}, which hides every GPU", self.visible())
    }
}

#[track_caller]
fn mismatch(cause: String) -> Error {
    Error::new(ErrorKind::DriverMismatch, Advice::RetireDevice, cause)
}

//! The device a caller asks for, and the back end that answers.

use std::fmt;
use std::str::FromStr;

use super::error::{Error, Result};

/// Where an index should live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU, or the CPU on a host with no GPU. A GPU that is present but broken is an error.
    #[default]
    Auto,
    /// The CPU. CUDA is never started.
    Cpu,
    /// The GPU with this ordinal, written `cuda:N`. It never degrades to the CPU.
    Cuda(u32),
}

/// What holds an index, or made a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// The host's cores, written `cpu`.
    Cpu,
    /// The GPU with this ordinal, written `cuda:N`.
    Cuda(u32),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Auto => f.pad("auto"),
            Self::Cpu => Backend::Cpu.fmt(f),
            Self::Cuda(ordinal) => Backend::Cuda(ordinal).fmt(f),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.pad("cpu"),
            Self::Cuda(ordinal) => f.pad(&format!("cuda:{ordinal}")),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => other
                .strip_prefix("cuda:")
                .and_then(|ordinal| ordinal.parse().ok())
                .map(Self::Cuda)
                .ok_or_else(|| Error::invalid(format!("unknown device {name:?}: use auto, cpu or cuda:N"))),
        }
    }
}

//! Runs each case on each back end.

use libtest_mimic::Trial;
use warpwalk::{Backend, BuildOptions, Device, ErrorKind, Index, Vectors};

/// A GPU takes its batch kernel above four queries a multiprocessor. This many reach it on a GPU with up
/// to 256, and are no multiple of a warp.
pub const LARGE_BATCH: usize = 4 * 256 + 1;

/// Whether the GPU cases should run. A broken GPU counts, so that they fail with its error.
pub fn gpu_expected() -> bool {
    let absent = || {
        let no_rows = Vectors::new::<u8>(&[], 1).unwrap();
        let built = Index::build(no_rows, &BuildOptions::default().device(Device::Cuda(0)));
        built.is_err_and(|error| error.kind() == ErrorKind::NoDevice)
    };
    std::env::var_os("WARPWALK_REQUIRE_GPU").is_some_and(|value| value == "1") || !absent()
}

/// The back end that `device` must give.
pub fn backend(device: Device) -> Backend {
    match device {
        Device::Cpu => Backend::Cpu,
        Device::Cuda(ordinal) => Backend::Cuda(ordinal),
        _ if gpu_expected() => Backend::Cuda(0),
        _ => Backend::Cpu,
    }
}

/// Cases, each named `cpu::NAME` and `cuda::NAME`. The latter are ignored where there is no GPU.
pub struct Suite {
    trials: Vec<Trial>,
    gpu_expected: bool,
}

impl Suite {
    pub fn new() -> Self {
        Self { trials: Vec::new(), gpu_expected: gpu_expected() }
    }

    pub fn add(&mut self, name: &str, case: impl Fn(Device) + Clone + Send + 'static) {
        for (prefix, device) in [("cpu", Device::Cpu), ("cuda", Device::Cuda(0))] {
            let case = case.clone();
            let trial = Trial::test(format!("{prefix}::{name}"), move || {
                case(device);
                Ok(())
            });
            self.trials.push(trial.with_ignored_flag(device != Device::Cpu && !self.gpu_expected));
        }
    }

    pub fn run(self) -> std::process::ExitCode {
        libtest_mimic::run(&libtest_mimic::Arguments::from_args(), self.trials).exit_code()
    }
}

//! Runs each case on each back end.

use libtest_mimic::Trial;
use warpwalk::{Backend, BuildOptions, Device, ErrorKind, Index, Vectors};

/// A GPU takes its batch kernel above eight queries a multiprocessor. This many reach it on a GPU with up
/// to 192, and are no multiple of a warp.
pub const LARGE_BATCH: usize = 8 * 192 + 1;

/// Whether the GPU cases should run. A broken GPU counts, so that they fail with its error.
pub fn gpu_expected() -> bool {
    let absent = || {
        let no_rows = Vectors::new::<u8>(&[], 1).unwrap();
        let built = Index::build(no_rows, &BuildOptions::default().device(Device::Cuda(0)));
        built.is_err_and(|error| error.kind() == ErrorKind::NoDevice)
    };
    std::env::var_os("WARPWALK_REQUIRE_GPU").is_some_and(|value| value == "1") || !absent()
}

/// `count`, or a part of it under `WARPWALK_SHRINK`. Racecheck runs kernels some thousand times slower.
pub fn sized(count: usize) -> usize {
    count.div_ceil(std::env::var("WARPWALK_SHRINK").map_or(1, |by| by.parse().unwrap()))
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
        self.add_on(Device::Cpu, format!("cpu::{name}"), case.clone());
        self.add_on_gpu(name, case);
    }

    /// For what the CPU back end has no part in.
    pub fn add_on_gpu(&mut self, name: &str, case: impl Fn(Device) + Send + 'static) {
        self.add_on(Device::Cuda(0), format!("cuda::{name}"), case);
    }

    fn add_on(&mut self, device: Device, name: String, case: impl Fn(Device) + Send + 'static) {
        let trial = Trial::test(name, move || {
            case(device);
            Ok(())
        });
        self.trials.push(trial.with_ignored_flag(device != Device::Cpu && !self.gpu_expected));
    }

    pub fn run(self) -> std::process::ExitCode {
        libtest_mimic::run(&libtest_mimic::Arguments::from_args(), self.trials).exit_code()
    }
}

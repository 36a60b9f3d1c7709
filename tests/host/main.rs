//! What the host can do to a process: fork it, run out of memory, or lack a feature of files.
//!
//! Each case changes the whole process, so each runs in a child of its own.

mod files;
mod forks;
mod memory;
#[path = "../support/mod.rs"]
mod support;

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use libtest_mimic::{Arguments, Trial};
use support::data::Data;
use warpwalk::{BuildOptions, Device, Index, LoadOptions, Metric};

/// A child that hangs is killed after this many seconds.
const DEADLINE: u32 = 120;

fn main() {
    // Each thread needs some memory of its own, which no input decides.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("RAYON_NUM_THREADS", "2") };
    let trial = |&(name, case): &(&str, fn())| Trial::test(name, move || Ok(Child::start(case).finish()?));
    let cases = [files::CASES, forks::CASES, memory::CASES].concat();
    libtest_mimic::run(&Arguments::from_args(), cases.iter().map(trial).collect()).exit();
}

struct Child(libc::pid_t);

impl Child {
    fn start(work: impl FnOnce()) -> Self {
        // SAFETY: the child never returns from here, and takes no lock of this harness.
        unsafe {
            let pid = libc::fork();
            assert!(pid >= 0);
            if pid == 0 {
                libc::alarm(DEADLINE);
                libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
            }
            Self(pid)
        }
    }

    fn finish(self) -> Result<(), String> {
        let mut status = 0;
        // SAFETY: the call only writes the status.
        unsafe { libc::waitpid(self.0, &mut status, 0) };
        if status == 0 { Ok(()) } else { Err(format!("a child ended with status {status:#x}")) }
    }
}

/// A signal between threads or processes.
struct Latch(std::io::PipeReader, std::io::PipeWriter);

impl Latch {
    fn new() -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        Self(reader, writer)
    }

    fn open(&self) {
        (&self.1).write_all(&[0]).unwrap();
    }

    fn wait(&self) {
        (&self.0).read_exact(&mut [0]).unwrap();
    }
}

fn on_cpu() -> LoadOptions {
    LoadOptions::new().device(Device::Cpu)
}

fn build(rows: &Data, metric: Metric) -> warpwalk::Result<Index> {
    Index::build(rows.vectors(), &BuildOptions::new(metric).device(Device::Cpu))
}

fn small_index() -> Index {
    build(&Data::normal(300, 8, 1), Metric::SquaredL2).unwrap()
}

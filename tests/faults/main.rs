//! Real faults on a real GPU. Each case runs alone, in a process of its own, as it may fill the card or
//! ruin the context. They expect no other process to use the GPU.

#[path = "../support/mod.rs"]
mod support;

mod arrays;
mod capture;
mod cuda;
mod illegal_access;
mod memory;
mod pointers;
mod process;
mod streams;
mod writes;

use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};
use warpwalk::{BuildOptions, Device, Error, Index, Metric, Neighbors, Plan, SearchOptions};

use crate::support::data::Data;
use crate::support::devices::LARGE_BATCH;

const GPU: Device = Device::Cuda(0);
const K: usize = 10;

/// Batches that take the one-launch walk, and the walk of several launches with scratch.
const BATCHES: [usize; 2] = [8, LARGE_BATCH];

/// Names the case that this process is to run.
const CASE: &str = "WARPWALK_FAULT_CASE";
const SECONDS_A_CASE: u32 = 40;

macro_rules! cases {
    ($($module:ident::$case:ident),+ $(,)?) => {
        &[$((concat!(stringify!($module), "::", stringify!($case)), $module::$case)),+]
    };
}

const CASES: &[(&str, fn())] = cases![
    process::doctor_says_working,
    process::a_forked_child_is_told_to_spawn,
    pointers::each_kind_of_memory_works_or_is_refused_by_name,
    streams::timing_is_opt_in_and_not_ready_is_a_state,
    streams::a_held_stream_holds_up_no_other_search_and_no_write,
    capture::a_prepared_search_replays_after_the_index_is_dropped,
    capture::an_unprepared_search_leaves_the_capture_valid,
    capture::a_global_capture_survives_all_that_we_do,
    memory::a_build_fails_cleanly_until_its_estimate_is_free,
    memory::a_search_fails_cleanly_and_then_succeeds,
    memory::a_write_fails_cleanly_and_then_succeeds,
    writes::a_stream_search_settles_what_its_walk_cannot,
    writes::a_prepared_search_counts_what_each_launch_scans,
    writes::a_prepared_search_keeps_its_snapshot_through_writes,
    illegal_access::every_waiter_gets_the_first_cause,
    illegal_access::a_host_copy_is_saved_and_searched_on_the_cpu,
    illegal_access::the_debug_switch_names_the_launch,
];

fn main() -> ExitCode {
    if let Ok(wanted) = std::env::var(CASE) {
        // SAFETY: this only sets a timer, which ends a case that hangs.
        unsafe { libc::alarm(SECONDS_A_CASE) };
        CASES.iter().find(|(name, _)| *name == wanted).expect("no such case").1();
        return ExitCode::SUCCESS;
    }
    let ignored = !support::devices::gpu_expected();
    let trial =
        |&(name, _): &(&'static str, _)| Trial::test(name, || run_apart(name)).with_ignored_flag(ignored);
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, CASES.iter().map(trial).collect()).exit_code()
}

fn run_apart(name: &str) -> Result<(), Failed> {
    let status = Command::new(std::env::current_exe()?).env(CASE, name).status()?;
    if status.success() { Ok(()) } else { Err(status.into()) }
}

/// Rows to index, and as many queries as the largest batch.
fn data() -> (Data, Data) {
    Data::embedded(20_000 + BATCHES[1], 64, 1).split(BATCHES[1])
}

fn on_gpu() -> BuildOptions {
    BuildOptions::new(Metric::SquaredL2).device(GPU)
}

fn build(rows: &Data) -> Index {
    Index::build(rows.vectors(), &on_gpu()).unwrap()
}

fn by_graph() -> SearchOptions {
    SearchOptions::new(K).plan(Plan::Graph)
}

fn search(index: &Index, queries: &Data) -> Neighbors {
    let found = index.search(queries.vectors(), &by_graph()).unwrap();
    assert_eq!((found.plan(), found.ids(0).len()), (Plan::Graph, K));
    found
}

#[track_caller]
fn assert_says(error: &Error, part: &str) {
    assert!(error.to_string().contains(part), "no {part:?} in: {error}");
}

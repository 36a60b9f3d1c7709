//! `warpwalk stress`: searches from many threads at once, and checks every answer against a serial one.

mod args;
mod calls;
mod live;
mod own_stream;
mod searchers;
mod writer;

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use warpwalk::{Backend, BuildOptions, Device, Index, LoadOptions, Metric, Vectors, gpu};

pub use self::args::Args;
use self::calls::Calls;
use self::searchers::{Searchers, Streams};
use self::writer::Writer;
use crate::output;

/// The driver grows its own tables in pages of 2 MiB, and never shrinks them.
const DRIVER_SLACK: usize = 4 << 20;

/// The pool of streams grows to the most calls that were ever in flight, which a warm-up may not reach.
const MOST_PASSES: usize = 3;

/// The warm-up is this many times shorter than the run.
const WARM_UP_SHARE: usize = 20;

/// The calls beside a writer are this many times fewer than the others.
const WRITER_SHARE: usize = 20;

#[derive(serde::Serialize)]
struct Report {
    backend: String,
    rows: usize,
    threads: usize,
    cold_starts: usize,
    phases: Vec<Phase>,
    beside_writer: BesideWriter,
    live: live::Outcome,
    free_bytes_before: Option<usize>,
    free_bytes_after: Option<usize>,
}

#[derive(serde::Serialize)]
struct BesideWriter {
    calls: usize,
    /// Each is an upsert, an add and a removal.
    rounds: u64,
}

#[derive(serde::Serialize)]
struct Phase {
    name: &'static str,
    searches: usize,
    queries: usize,
    seconds: f64,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let rows = args.rows.get();
    let dim = args.dim.get();
    let threads = args.threads.get();
    let live_time = Duration::try_from_secs_f64(args.live_seconds).context("--live-seconds")?;
    let values = calls::random_rows(rows, dim, args.seed)?;
    let device = args.device.device;
    let options = BuildOptions::new(Metric::SquaredL2).device(device).seed(args.seed).keep_host_copy(true);
    let source = Index::build(Vectors::new(&values, dim)?, &options)?;
    let backend = source.info().backend;
    let gpu = (backend != Backend::Cpu).then_some(device);
    // A copy shares no state on the device with its source, and costs far less than a build.
    let fresh = || source.copy_to(&LoadOptions::new().device(device));
    let calls = Calls::answered_serially(&fresh()?, &values, args)?;
    let searchers = Searchers::new(threads, &calls, gpu)?;

    let cold_starts = args.cold_starts;
    let searches = args.searches.get();
    let free_bytes = || gpu.filter(|_| !args.shared_gpu).map(gpu::free_bytes).transpose();
    let beside_writer = |searches: usize| -> Result<BesideWriter> {
        let index = fresh()?;
        let calls = searches.div_ceil(WRITER_SHARE);
        let writer = Writer::new(&index)?;
        let (_, rounds) = writer
            .beside(|| searchers.search_beside(&index, 0..calls, &writer))
            .context("beside a writer")?;
        Ok(BesideWriter { calls, rounds })
    };
    if free_bytes()?.is_some() {
        // The driver keeps memory for each stream and kernel that it has seen.
        let cold_starts = cold_starts.div_ceil(WARM_UP_SHARE);
        let searches = searches.div_ceil(WARM_UP_SHARE);
        run_phases(&searchers, &fresh, gpu, cold_starts, searches, |_| ()).context("in the warm-up")?;
        beside_writer(searches).context("in the warm-up")?;
    }
    let mut passes = 0;
    let (phases, beside_writer, free_bytes_before, free_bytes_after) = loop {
        let before = free_bytes()?;
        let phases = run_phases(&searchers, &fresh, gpu, cold_starts, searches, |phase| {
            let Phase { name, searches, queries, seconds } = phase;
            output::note(format_args!("{name}: {searches} searches of {queries} queries in {seconds:.1} s"));
        })?;
        let beside_writer = beside_writer(searches)?;
        let after = free_bytes()?;
        let Some((was, now)) = before.zip(after).filter(|(was, now)| now + DRIVER_SLACK < *was) else {
            break (phases, beside_writer, before, after);
        };
        let shortfall = format!("{was} bytes were free on {backend}, and now only {now}");
        passes += 1;
        ensure!(passes < MOST_PASSES, "{shortfall}; if another process took them, pass --shared-gpu");
        output::note(format_args!("{shortfall}; running again, since a leak would recur"));
    };

    let live = live::run(args, &options.keep_host_copy(false), live_time).context("under churn")?;
    let backend = backend.to_string();
    let report = Report {
        backend,
        rows,
        threads,
        cold_starts,
        phases,
        beside_writer,
        live,
        free_bytes_before,
        free_bytes_after,
    };
    if args.json { Ok(output::json_line(out, &report)?) } else { print(&report, out) }
}

fn run_phases(
    searchers: &Searchers<'_>,
    fresh: &dyn Fn() -> warpwalk::Result<Index>,
    gpu: Option<Device>,
    cold_starts: usize,
    searches: usize,
    done: impl Fn(&Phase),
) -> Result<Vec<Phase>> {
    let phase = |name, searches, run: &dyn Fn() -> Result<usize>| -> Result<Phase> {
        let started = Instant::now();
        let queries = run().context(name)?;
        let phase = Phase { name, searches, queries, seconds: started.elapsed().as_secs_f64() };
        done(&phase);
        Ok(phase)
    };
    let threads = searchers.len();
    let cold_start = |start: usize| {
        let streams = [Streams::Own, Streams::Pooled, Streams::Mixed][start % 3];
        searchers.search(&fresh()?, start * threads..(start + 1) * threads, streams)
    };
    let mut phases =
        vec![phase("cold starts", cold_starts * threads, &|| (0..cold_starts).map(cold_start).sum())?];
    let index = fresh()?;
    let own = if gpu.is_some() { searches / 2 } else { 0 };
    let pooled = searches - own;
    phases.push(phase("pooled streams", pooled, &|| searchers.search(&index, 0..pooled, Streams::Pooled))?);
    if gpu.is_some() {
        phases.push(phase("own streams", own, &|| searchers.search(&index, 0..own, Streams::Own))?);
    }
    Ok(phases)
}

fn print(report: &Report, out: &mut dyn Write) -> Result<()> {
    let Report { backend, rows, threads, cold_starts, .. } = report;
    let searches: usize = report.phases.iter().map(|phase| phase.searches).sum();
    writeln!(
        out,
        "{searches} graph searches of {rows} rows on {backend}, from {threads} threads and over \
         {cold_starts} cold starts, all equal to serial ones"
    )?;
    let BesideWriter { calls, rounds } = report.beside_writer;
    writeln!(
        out,
        "{calls} more calls beside {rounds} rounds of writes each saw one whole, current snapshot"
    )?;
    let live::Outcome { calls, writes, turnovers, most_slots } = report.live;
    writeln!(
        out,
        "{calls} calls, asynchronous and with predicates, were right while {writes} writes replaced the rows \
         {turnovers:.1} times over, in at most {most_slots:.2} slots a row"
    )?;
    if let Some((before, after)) = report.free_bytes_before.zip(report.free_bytes_after) {
        writeln!(out, "free GPU memory: {before} bytes before, {after} after")?;
    }
    Ok(())
}

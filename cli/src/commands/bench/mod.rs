//! `warpwalk bench`: times a build on a set, then measures searches.

mod args;
mod asked;
mod batch;
mod build;
mod calls;
mod context;
mod device_batch;
mod filters;
mod modes;
mod plot;
mod point;
mod report;
mod scale;
mod set;
mod sweep;
mod truth;
mod writes;

use std::io::Write;

use anyhow::{Context, Result, ensure};

pub use self::args::Args;
use self::context::Bench;
use self::modes::Mode;
use self::report::Report;
use self::set::Set;
use self::truth::Truth;
use super::files;
use crate::{output, readers};

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let Some(path) = &args.set else {
        return scale::run(args, &args.placement.build_options(args.metric.unwrap_or_default()), out);
    };
    if let Some(plot) = &args.plot {
        ensure!(readers::has_suffix(plot, "svg"), "{} must end in .svg", plot.display());
        ensure!(args.modes.iter().any(|mode| matches!(mode, Mode::Batch)), "--plot needs the batch mode");
        files::check_target(plot, [path])?;
    }
    let writes = args.modes.iter().any(|mode| matches!(mode, Mode::Writes));
    ensure!(!(writes && args.placement.rows_on_host), "the writes mode does not take --rows-on-host");
    ensure!(
        !args.placement.rows_on_disk || args.modes.iter().all(|mode| mode.searches_only_from_the_host()),
        "--rows-on-disk takes only the modes build, memory, single and threads"
    );
    let stated = readers::read_metric(path)?;
    let metric = args.metric.or(stated).unwrap_or_default();
    if let Some(stated) = stated {
        ensure!(stated == metric, "the true neighbours in {} are by {stated}, not {metric}", path.display());
    }
    let set = Set::read(path)?;
    let options = args.placement.build_options(metric);
    let built = build::timed(set.base.rows, |count| set.base.slice(0..count), &options)
        .with_context(|| format!("cannot index {}", set.base_path.display()))?;
    let info = built.index.info();
    let guesses = [1.0; 2];
    let mut report = Report::new(out, args.json, &set.name, info, args.k);
    report.build(built.seconds)?;

    let truth = &Truth::new(&set, &built.index, args.k)?;
    let mut bench = Bench {
        set: &set,
        options: &options,
        built: &built,
        truth,
        k: args.k,
        efforts: &args.efforts,
        report,
        guesses,
    };
    // One mode's failure does not cost the others their results. The last failure ends the command.
    let mut failure = None;
    for &mode in &args.modes {
        let outcome = match (mode, &args.plot) {
            (Mode::Batch, Some(path)) => plot::run(&mut bench, path),
            _ => bench.run(mode),
        };
        let outcome = outcome.with_context(|| format!("cannot search for {}", set.queries_path.display()));
        if let Some(earlier) = outcome.err().and_then(|error| failure.replace(error)) {
            output::note(format_args!("error: {earlier:#}"));
        }
    }
    failure.map_or(Ok(()), Err)
}

//! The `warpwalk` command.

mod commands;
mod dataset;
mod memory;
mod output;
mod progress;
mod readers;
mod writers;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use self::commands::Cli;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    output::note_warnings();
    let mut out = io::BufWriter::new(io::stdout().lock());
    match command.run(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error) if !is_closed_pipe(&error) => {
            output::note(format_args!("error: {error:#}"));
            // As a shell reports Ctrl-C.
            if progress::is_interrupted() { ExitCode::from(130) } else { ExitCode::FAILURE }
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Whether the reader of our output has seen enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

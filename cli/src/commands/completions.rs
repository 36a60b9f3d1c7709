//! `warpwalk completions`: prints a script that teaches a shell the commands and options.

use std::io::Write;

use anyhow::Result;
use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, mut command: clap::Command, out: &mut dyn Write) -> Result<()> {
    // clap_complete panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "warpwalk", &mut script);
    Ok(out.write_all(&script)?)
}

//! `warpwalk doctor`: says whether the GPU works, and if not, why and what to do.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use warpwalk::{Device, Diagnosis, Stack, Status};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// auto, cpu or cuda:N; auto is the first GPU
    #[arg(long, default_value_t)]
    device: Device,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let diagnosis = warpwalk::doctor(args.device);
    let written = print(&diagnosis, args.json, out).and_then(|()| out.flush());
    // A reader that has left must not turn the verdict into a success.
    let Diagnosis { status, backend, .. } = diagnosis;
    ensure!(matches!(status, Status::Working | Status::Absent), "{backend} is {status}");
    Ok(written?)
}

fn print(diagnosis: &Diagnosis, json: bool, out: &mut dyn Write) -> io::Result<()> {
    let Diagnosis { status, backend, problem, version, stack, .. } = diagnosis;
    let Stack { gpu, compute_capability, cuda, kernel_driver, user_driver, library, .. } = stack.clone();
    let fields = [
        ("status", Some(status.to_string())),
        ("device", Some(backend.to_string())),
        ("cause", problem.as_ref().map(|problem| problem.cause.clone())),
        ("remedy", problem.as_ref().map(|problem| problem.remedy.clone())),
        ("gpu", gpu),
        ("compute_capability", compute_capability.map(|(major, minor)| format!("{major}.{minor}"))),
        ("warpwalk", Some(version.to_string())),
        ("cuda", cuda),
        ("kernel_driver", kernel_driver),
        ("user_driver", user_driver),
        ("library", library.map(|path| path.display().to_string())),
    ];
    if json {
        return output::json_line(out, &serde_json::Value::from_iter(fields));
    }
    for (name, value) in fields {
        if let Some(value) = value {
            writeln!(out, "{:<20}{value}", name.replace('_', " "))?;
        }
    }
    Ok(())
}

//! How a long call tells its caller how far it is, and lets the caller stop it.

use std::fmt;
use std::sync::Arc;

use super::error::{Advice, Error, ErrorKind, Result};

#[derive(Clone, Default)]
pub(crate) struct Progress {
    pub report: Option<Arc<dyn Fn(f32) + Send + Sync>>,
    pub stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Progress {
    /// All of a `task`, such as "build".
    pub fn of(&self, task: &'static str) -> Stage<'_> {
        Stage { progress: self, task, from: 0.0, to: 1.0 }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.report.is_some() { "reported" } else { "unreported" })
    }
}

/// A stretch of a task.
#[derive(Clone, Copy)]
pub(crate) struct Stage<'a> {
    progress: &'a Progress,
    task: &'static str,
    from: f32,
    to: f32,
}

impl Stage<'_> {
    /// For work that nobody watches.
    pub fn unwatched() -> Stage<'static> {
        static NONE: Progress = Progress { report: None, stop: None };
        NONE.of("call")
    }

    /// The stretch between two shares of this one.
    pub fn part(self, from: f32, to: f32) -> Self {
        Self { from: self.at(from), to: self.at(to), ..self }
    }

    /// Tells the share of this stage that is done. Fails if the caller wants the task to stop.
    pub fn report(self, share: f32) -> Result<()> {
        if let Some(report) = &self.progress.report {
            report(self.at(share));
        }
        match &self.progress.stop {
            Some(stop) if stop() => Err(Error::new(
                ErrorKind::Cancelled,
                Advice::Retry,
                format!("the {} was cancelled", self.task),
            )),
            _ => Ok(()),
        }
    }

    pub fn report_count(self, done: usize, all: usize) -> Result<()> {
        self.report(done as f32 / all.max(1) as f32)
    }

    fn at(self, share: f32) -> f32 {
        if share >= 1.0 { self.to } else { self.to.min(self.from + (self.to - self.from) * share) }
    }
}

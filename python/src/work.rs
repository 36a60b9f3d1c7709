//! Runs warpwalk's calls without the GIL, and raises their errors as the package's exceptions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::prelude::*;
use warpwalk::{BuildOptions, Error, Result};

/// How often a build looks for Ctrl-C.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

pub fn run<T: Send>(py: Python<'_>, call: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(call).map_err(raise)
}

/// Builds on another thread, since only this one may run signal handlers. It also calls `progress`. An
/// exception from either cancels the build.
pub fn run_build<T: Send>(
    py: Python<'_>,
    options: BuildOptions,
    progress: Option<Py<PyAny>>,
    build: impl FnOnce(&BuildOptions) -> Result<T> + Send,
) -> PyResult<T> {
    enum Event {
        Progress(f32),
        Ended,
    }
    let (sender, events) = mpsc::channel();
    let cancelled = Arc::new(AtomicBool::new(false));
    let reporter = sender.clone();
    let flag = cancelled.clone();
    // A send fails only once the build is cancelled.
    let options = options
        .progress(move |share| drop(reporter.send(Event::Progress(share))))
        .cancel_when(move || flag.load(Ordering::Relaxed));
    let build = move || {
        let built = build(&options);
        let _ = sender.send(Event::Ended);
        built
    };
    let watch = move || loop {
        match (events.recv_timeout(SIGNAL_PERIOD), &progress) {
            (Ok(Event::Ended) | Err(RecvTimeoutError::Disconnected), _) => return Ok(()),
            (Ok(Event::Progress(share)), Some(report)) => {
                Python::attach(|py| report.call1(py, (share,)).and_then(|_| py.check_signals()))?
            }
            _ => Python::attach(|py| py.check_signals())?,
        }
    };
    py.detach(move || {
        std::thread::scope(|scope| {
            let builder = scope.spawn(build);
            let watched: PyResult<()> = watch();
            cancelled.store(watched.is_err(), Ordering::Relaxed);
            let built = builder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            watched.and_then(|()| built.map_err(raise))
        })
    })
}

/// An exception, for calls that may fail either in warpwalk or in Python.
pub struct Raised(pub PyErr);

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(raise(error))
    }
}

pub fn raise(error: Error) -> PyErr {
    Python::attach(|py| exception(py, &error).map_or_else(|failure| failure, PyErr::from_value))
}

pub fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let kind = format!("{:?}", error.kind());
    let advice = format!("{:?}", error.advice());
    let driver = error.driver().map(|failure| (failure.code, &failure.name, failure.operation));
    let shortfall = error.shortfall().map(|bytes| (bytes.wanted, bytes.free));
    let details = (kind, error.to_string(), advice, driver, shortfall, error.location().to_string());
    py.import("warpwalk._errors")?.call_method1("from_native", details)
}

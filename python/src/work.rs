//! Runs warpwalk's calls without the GIL, and raises their errors as the package's exceptions.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use warpwalk::{Backend, BuildOptions, Error, Neighbors, Result};

use crate::turnstile;

/// How often a long call looks for Ctrl-C.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

pub fn run<T: Send>(py: Python<'_>, call: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(call).map_err(raise)
}

/// For a search, of which many threads may make one after another.
pub fn run_search(py: Python<'_>, search: impl FnOnce() -> Result<Neighbors> + Send) -> PyResult<Neighbors> {
    run(py, || {
        turnstile::end_turn();
        let found = search()?;
        // The CPU's callers have better use for their cores. And a child cannot use a GPU if its parent did.
        if found.backend() != Backend::Cpu {
            turnstile::wait_for_turn();
        }
        Ok(found)
    })
}

pub type Stop = Box<dyn Fn() -> bool + Send + Sync>;

/// For a call that must stay on this thread, as one that takes a file's lock. It is given a test for Ctrl-C.
pub fn run_until_signal<T: Send>(py: Python<'_>, call: impl FnOnce(Stop) -> Result<T> + Send) -> PyResult<T> {
    let caller = thread::current().id();
    let state = Arc::new(Mutex::new((Instant::now(), None)));
    let shared = state.clone();
    let stop = move || {
        // Taking the GIL can mean a wait.
        if thread::current().id() != caller || shared.lock().unwrap().0.elapsed() < SIGNAL_PERIOD {
            return false;
        }
        let raised = Python::attach(|py| py.check_signals()).err();
        let stops = raised.is_some();
        *shared.lock().unwrap() = (Instant::now(), raised);
        stops
    };
    let outcome = run(py, || call(Box::new(stop)));
    state.lock().unwrap().1.take().map_or(outcome, Err)
}

enum Event {
    Progress(f32),
    Ended,
}

/// Runs the steps of a build on other threads, since only this one may run signal handlers. It also calls
/// `progress`. An exception from either cancels the build.
pub struct Watch {
    sender: Sender<Event>,
    events: Mutex<Receiver<Event>>,
    cancelled: Arc<AtomicBool>,
    progress: Option<Py<PyAny>>,
}

impl Watch {
    pub fn new(progress: Option<Py<PyAny>>) -> Self {
        let (sender, events) = mpsc::channel();
        Self { sender, events: events.into(), cancelled: Arc::default(), progress }
    }

    pub fn over(&self, options: BuildOptions) -> BuildOptions {
        let sender = self.sender.clone();
        let cancelled = self.cancelled.clone();
        options
            .progress(move |share| drop(sender.send(Event::Progress(share))))
            .cancel_when(move || cancelled.load(Ordering::Relaxed))
    }

    pub fn run<T: Send>(&self, py: Python<'_>, step: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        py.detach(|| {
            thread::scope(|scope| {
                let worker = scope.spawn(|| {
                    let outcome = step();
                    let _ = self.sender.send(Event::Ended);
                    outcome
                });
                let watched = self.watch(|| worker.is_finished());
                self.cancelled.store(watched.is_err(), Ordering::Relaxed);
                let outcome = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                watched.and_then(|()| outcome.map_err(raise))
            })
        })
    }

    /// A step that panics sends no end.
    fn watch(&self, has_ended: impl Fn() -> bool) -> PyResult<()> {
        let events = self.events.lock().unwrap();
        loop {
            let had_ended = has_ended();
            match (events.recv_timeout(SIGNAL_PERIOD), &self.progress) {
                (Ok(Event::Ended), _) => return Ok(()),
                (Err(RecvTimeoutError::Timeout), _) if had_ended => return Ok(()),
                (Ok(Event::Progress(share)), Some(report)) => {
                    Python::attach(|py| report.call1(py, (share,)).and_then(|_| py.check_signals()))?
                }
                _ => Python::attach(|py| py.check_signals())?,
            }
        }
    }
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

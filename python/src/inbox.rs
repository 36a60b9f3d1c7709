//! The searches of one event loop. Their threads never take the GIL: they make a socket readable, which the loop watches.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use warpwalk::{Neighbors, SearchFuture};

use crate::arguments::{Rows, Search};
use crate::index::Index;
use crate::results::columns;
use crate::work::raise;

struct Bell {
    ended: Mutex<Vec<u64>>,
    socket: UnixStream,
}

/// Wakes the loop for the search with this number.
struct Ticket(Arc<Bell>, u64);

impl Wake for Ticket {
    fn wake(self: Arc<Self>) {
        let Self(bell, number) = &*self;
        let mut ended = bell.ended.lock().unwrap();
        ended.push(*number);
        let is_first = ended.len() == 1;
        drop(ended);
        if is_first {
            // It fails only if the loop is gone, or has bytes to read already.
            drop((&bell.socket).write(&[0]));
        }
    }
}

#[pyclass(module = "warpwalk._native")]
pub struct Inbox {
    bell: Arc<Bell>,
    socket: UnixStream,
    /// Each with its `k`.
    searches: HashMap<u64, (SearchFuture, usize)>,
}

#[pymethods]
impl Inbox {
    #[new]
    fn new() -> PyResult<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        socket.set_nonblocking(true).and_then(|()| far_end.set_nonblocking(true))?;
        let bell = Arc::new(Bell { ended: Mutex::default(), socket: far_end });
        Ok(Self { bell, socket, searches: HashMap::new() })
    }

    fn fileno(&self) -> i32 {
        self.socket.as_raw_fd()
    }

    /// Gives what `take` would, if the search has ended already.
    fn begin(
        &mut self,
        py: Python<'_>,
        number: u64,
        index: &Index,
        queries: Rows<'_>,
        search: Search<'_>,
    ) -> PyResult<Option<Py<PyAny>>> {
        let mut future = index.0.search_async(queries.view()?, &search.options()?);
        let waker = Waker::from(Arc::new(Ticket(self.bell.clone(), number)));
        if let Poll::Ready(found) = Pin::new(&mut future).poll(&mut Context::from_waker(&waker)) {
            return Ok(Some(outcome(py, found, search.k)));
        }
        self.searches.insert(number, (future, search.k));
        Ok(None)
    }

    fn cancel(&mut self, number: u64) {
        self.searches.remove(&number);
    }

    /// The searches that have ended, each with its columns or its exception.
    fn take(&mut self, py: Python<'_>) -> Vec<(u64, Py<PyAny>)> {
        // First, so that a search which ends from here on rings again.
        drop((&self.socket).read(&mut [0; 64]));
        let ended = std::mem::take(&mut *self.bell.ended.lock().unwrap());
        let take = |number: u64| {
            let (mut future, k) = self.searches.remove(&number)?;
            match Pin::new(&mut future).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(found) => Some((number, outcome(py, found, k))),
                Poll::Pending => unreachable!("a search wakes its caller only at its end"),
            }
        };
        ended.into_iter().filter_map(take).collect()
    }
}

fn outcome(py: Python<'_>, found: warpwalk::Result<Neighbors>, k: usize) -> Py<PyAny> {
    let columns = found.map_err(raise).and_then(|found| columns(py, &found, Some(k))?.into_py_any(py));
    columns.unwrap_or_else(|error| error.into_value(py).into_any())
}

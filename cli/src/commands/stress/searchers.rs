//! Threads that all start searching at the same moment, time after time.

use std::ops::Range;
use std::sync::Barrier;

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use warpwalk::{Device, Index};

use super::calls::{Call, Calls};
use super::own_stream::OwnStream;
use super::writer::Writer;

/// Where the threads search. On the CPU, each means a plain search.
#[derive(Clone, Copy)]
pub enum Streams {
    Pooled,
    Own,
    Mixed,
}

pub struct Searchers<'a> {
    calls: &'a Calls<'a>,
    threads: ThreadPool,
    start: Barrier,
    /// One for each thread on a GPU, and none on the CPU.
    streams: Vec<OwnStream>,
}

impl<'a> Searchers<'a> {
    pub fn new(len: usize, calls: &'a Calls<'a>, gpu: Option<Device>) -> Result<Self> {
        let threads =
            ThreadPoolBuilder::new().num_threads(len).build().context("cannot start the threads")?;
        let len = threads.current_num_threads();
        let streams = gpu.map(|gpu| OwnStream::several(len, gpu, calls)).transpose()?.unwrap_or_default();
        Ok(Self { calls, threads, start: Barrier::new(len), streams })
    }

    pub fn len(&self) -> usize {
        self.threads.current_num_threads()
    }

    /// As [`search`](Self::search) with mixed streams, but `writer` changes the index and checks the calls.
    pub fn search_beside(&self, index: &Index, numbers: Range<usize>, writer: &Writer<'_>) -> Result<usize> {
        let search = |thread: usize| -> Result<usize> {
            let check = |call: &Call<'_>| {
                writer.check(call, self.calls.rows, |options| {
                    match self.streams.get(thread).filter(|_| thread.is_multiple_of(2)) {
                        Some(stream) => stream.search(index, call, options),
                        None => call.search(index, options),
                    }
                })?;
                Ok(call.queries.len())
            };
            numbers.clone().skip(thread).step_by(self.len()).map(|number| check(self.calls.get(number))).sum()
        };
        self.threads.broadcast(|thread| search(thread.index())).into_iter().sum()
    }

    /// Deals out the calls with these numbers, makes and checks them, and counts their queries.
    pub fn search(&self, index: &Index, numbers: Range<usize>, streams: Streams) -> Result<usize> {
        let search = |thread: usize| {
            let calls = numbers.clone().skip(thread).step_by(self.len()).map(|number| self.calls.get(number));
            let own = match streams {
                Streams::Pooled => false,
                Streams::Own => true,
                Streams::Mixed => thread.is_multiple_of(2),
            };
            self.start.wait();
            match self.streams.get(thread).filter(|_| own) {
                Some(stream) => stream.make(index, calls.clone())?,
                None => calls.clone().try_for_each(|call| call.make(index))?,
            }
            Ok(calls.map(|call| call.queries.len()).sum::<usize>())
        };
        self.threads.broadcast(|thread| search(thread.index())).into_iter().sum()
    }
}

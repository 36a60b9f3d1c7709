//! Times one query a call, host to host through `search` from one thread or many, and through `search_async`.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_lite::future::block_on;
use warpwalk::{Index, Neighbors, SearchOptions};

use super::point::{Latency, Point, Setting};
use super::truth::Truth;
use crate::readers::Matrix;

const WARM_UP_CALLS: usize = 5;
const WINDOW: Duration = Duration::from_millis(400);

/// With the dispatcher's, they take four cores.
const ASYNC_THREADS: usize = 3;

pub struct Calls<'a> {
    pub index: &'a Index,
    pub queries: &'a Matrix,
    pub truth: &'a Truth,
    pub k: usize,
}

/// What the threads of one measurement share.
struct Shared {
    threads: usize,
    next_call: AtomicUsize,
    warm: AtomicUsize,
    /// Set when the last thread has warmed up.
    opened: OnceLock<Instant>,
    failed: AtomicBool,
    /// The first answer to each query.
    answers: Vec<OnceLock<Neighbors>>,
}

impl Calls<'_> {
    /// One pass over the first `count` queries.
    pub fn single(&self, count: usize, setting: Setting) -> Result<Point> {
        let options = setting.applied_to(SearchOptions::new(self.k));
        self.search(0, &options)?;
        let mut answers = Vec::with_capacity(count);
        let mut times = Vec::with_capacity(count);
        let began = Instant::now();
        for query in 0..count {
            let started = Instant::now();
            answers.push(self.search(query, &options)?);
            times.push(started.elapsed());
        }
        self.point(setting, &answers, times, began.elapsed())
    }

    /// Each thread calls in a loop. Calls that begin inside the window count.
    pub fn threads(&self, threads: usize, setting: Setting) -> Result<Point> {
        let options = setting.applied_to(SearchOptions::new(self.k));
        let shared = Shared {
            threads,
            next_call: AtomicUsize::new(0),
            warm: AtomicUsize::new(0),
            opened: OnceLock::new(),
            failed: AtomicBool::new(false),
            answers: vec![OnceLock::new(); self.queries.rows],
        };
        let give_up = || shared.failed.store(true, Relaxed);
        let times = thread::scope(|scope| {
            let work = || self.call_until_closed(&shared, &options).inspect_err(|_| give_up());
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).inspect_err(|_| give_up());
            let started = (0..threads).map(start).collect::<Result<Vec<_>, _>>()?;
            let joined = started.into_iter().map(|thread| thread.join().expect("a search never panics"));
            joined.collect::<Result<Vec<_>>>()
        })?;
        let answers: Vec<_> = shared.answers.into_iter().map_while(OnceLock::into_inner).collect();
        self.point(setting, &answers, times.concat(), WINDOW)
    }

    /// A few threads keep that many asynchronous `calls` in flight between them.
    pub fn in_flight(&self, calls: usize, setting: Setting) -> Result<Point> {
        let options = setting.applied_to(SearchOptions::new(self.k));
        let opened = Instant::now() + WINDOW / 4;
        let work = |thread: usize| -> Result<(Vec<Duration>, Vec<Neighbors>)> {
            let (mut times, mut answers) = (Vec::new(), Vec::new());
            let mut pending = VecDeque::new();
            // The first thread's answers are to the queries in their order.
            for number in thread * self.queries.rows / ASYNC_THREADS.. {
                let (query, started) = (number % self.queries.rows, Instant::now());
                if started > opened + WINDOW {
                    break;
                }
                pending.push_back((
                    started,
                    self.index.search_async(self.queries.slice(query..query + 1)?, &options),
                ));
                if pending.len() >= calls / ASYNC_THREADS
                    && let Some((began, future)) = pending.pop_front()
                {
                    let found = block_on(future)?;
                    times.extend((started > opened).then(|| began.elapsed()));
                    answers.extend((thread == 0 && answers.len() < self.queries.rows).then_some(found));
                }
            }
            Ok((times, answers))
        };
        let done = thread::scope(|scope| {
            let threads = Vec::from_iter((0..ASYNC_THREADS).map(|thread| scope.spawn(move || work(thread))));
            threads
                .into_iter()
                .map(|thread| thread.join().expect("a search never panics"))
                .collect::<Result<Vec<_>>>()
        })?;
        self.point(setting, &done[0].1, done.iter().flat_map(|(times, _)| times).copied().collect(), WINDOW)
    }

    fn call_until_closed(&self, shared: &Shared, options: &SearchOptions) -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        for call in 0.. {
            if call == WARM_UP_CALLS && shared.warm.fetch_add(1, Relaxed) + 1 == shared.threads {
                shared.opened.get_or_init(Instant::now);
            }
            let opened = shared.opened.get();
            let started = Instant::now();
            if shared.failed.load(Relaxed) || opened.is_some_and(|&opened| started > opened + WINDOW) {
                break;
            }
            let number = shared.next_call.fetch_add(1, Relaxed);
            let found = self.search(number % self.queries.rows, options)?;
            times.extend(opened.map(|_| started.elapsed()));
            if let Some(answer) = shared.answers.get(number) {
                answer.get_or_init(|| found);
            }
        }
        Ok(times)
    }

    fn search(&self, query: usize, options: &SearchOptions) -> warpwalk::Result<Neighbors> {
        self.index.search(self.queries.slice(query..query + 1)?, options)
    }

    fn point(
        &self,
        setting: Setting,
        answers: &[Neighbors],
        times: Vec<Duration>,
        span: Duration,
    ) -> Result<Point> {
        let qps = times.len() as f64 / span.as_secs_f64();
        let latency = Latency::of(times).context("no call began inside the timed window")?;
        let recall = self.truth.recall(answers.iter().map(|found| found.ids(0)));
        let scanned = answers.iter().map(Neighbors::scanned).sum::<usize>() as f64 / answers.len() as f64;
        Ok(Point { setting, recall, qps, plan: answers[0].plan(), scanned, latency: Some(latency) })
    }
}

//! One launch of small calls, from its start until each has its answers.

use std::ops::Range;
use std::task::Waker;
use std::time::Instant;

use super::board::Board;
use super::bundle::Bundle;
use super::workers::Workers;
use crate::cuda::{SharedLaunch, WATCH_TIME};
use crate::index::pools::in_live_pool;
use crate::types::{Error, Result, Rows};

/// Who must be woken.
#[derive(Default)]
pub(super) struct Answered {
    pub tasks: Vec<Waker>,
    pub threads: Vec<Waker>,
}

pub(super) struct Flight {
    /// Dropped first, which waits for it while the bundles keep what it reads.
    launch: SharedLaunch,
    load: Load,
    since: Instant,
}

struct Load {
    bundles: Vec<Bundle>,
    queries: Rows,
    /// In the order of their bundles.
    unanswered: Vec<Call>,
}

struct Call {
    bundle: usize,
    seat: usize,
    /// Where its answers start on its board.
    first: usize,
    /// Of its queries in the launch.
    places: Range<usize>,
}

impl Flight {
    pub fn launch(bundles: Vec<Bundle>) -> Option<Self> {
        let most = bundles.iter().map(|bundle| bundle.len).sum();
        let queries = Rows::none(bundles[0].row_type);
        let mut load = Load { bundles, queries, unanswered: Vec::with_capacity(most) };
        let launch = load.gather(most).and_then(|()| {
            let (first, queries) = (&load.bundles[0], load.queries.view());
            let launch = || first.searcher().launch_shared(queries, &first.request, &first.selection);
            (!queries.is_empty()).then(launch).transpose()
        });
        match launch {
            Ok(launch) => Some(Self { launch: launch?, load, since: Instant::now() }),
            Err(error) => {
                load.fail(&error);
                None
            }
        }
    }

    /// Only the driver can tell slow work from a fault, and it lets this thread sleep.
    pub fn is_overdue(&self) -> bool {
        self.since.elapsed() >= WATCH_TIME
    }

    /// Hands out the answers that have come, and gives the flight back unless that is all of them. If it `waits`, it is.
    pub fn collect(mut self, waits: bool, answered: &mut Answered, workers: &Workers) -> Option<Self> {
        if waits && let Err(error) = self.launch.wait() {
            drop(self.launch);
            self.load.fail(&error);
            return None;
        }
        let Self { launch, load, .. } = &mut self;
        let is_over = waits || launch.is_over();
        let has_hits = |call: &mut Call| {
            (is_over || launch.is_answered(call.places.clone())) && !launch.has_given_up(call.places.clone())
        };
        let ended = Vec::from_iter(load.unanswered.extract_if(.., has_hits));
        load.copy_answers(launch, &ended);
        if !is_over && !load.unanswered.is_empty() {
            load.tell(&ended, answered);
            return Some(self);
        }
        let places = load.unanswered.iter().flat_map(|call| call.places.clone());
        let left = Vec::from_iter(places.filter(|&place| launch.has_given_up(place..place + 1)));
        load.copy_answers(launch, &load.unanswered);
        let Self { launch, mut load, .. } = self;
        drop(launch);
        if left.is_empty() {
            load.finish(&ended, answered);
        } else {
            load.tell(&ended, answered);
            workers.run(move |has_thread| load.scan(has_thread, &left));
        }
        None
    }
}

impl Load {
    /// Takes the queries of the calls that are still awaited, which are at `most` that many.
    fn gather(&mut self, most: usize) -> Result<()> {
        self.queries.reserve(most)?;
        self.bundles.iter().enumerate().try_for_each(|(bundle, Bundle { board, .. })| {
            board.read(|seat, first, queries| {
                let start = self.queries.view().len();
                self.unanswered.push(Call { bundle, seat, first, places: start..start + queries.len() });
                self.queries.extend(queries)
            })
        })
    }

    fn copy_answers(&self, launch: &mut SharedLaunch, calls: &[Call]) {
        for calls in by_bundle(calls) {
            self.bundles[calls[0].bundle].board.write(|found| {
                for Call { first, places, .. } in calls {
                    launch.collect(places.start, found.answers(*first..first + places.len()));
                }
            });
        }
    }

    fn tell(&mut self, calls: &[Call], answered: &mut Answered) {
        for calls in by_bundle(calls) {
            let bundle = &mut self.bundles[calls[0].bundle];
            let are_threads = bundle.is_of_threads();
            answered.tell(&mut bundle.board, are_threads, calls);
        }
    }

    /// Tells the last `calls`, once it has let go of the index.
    fn finish(self, calls: &[Call], answered: &mut Answered) {
        let mut boards = Vec::from_iter(
            self.bundles.into_iter().map(|bundle| (bundle.is_of_threads(), bundle.into_board())),
        );
        for calls in by_bundle(calls) {
            let (are_threads, board) = &mut boards[calls[0].bundle];
            answered.tell(board, *are_threads, calls);
        }
    }

    /// On a worker's thread. The queries that gave up, which are `left` at those places, share a scan.
    fn scan(mut self, has_thread: Result<()>, left: &[usize]) {
        let first = &self.bundles[0];
        let scan = || {
            let queries = Rows::gather(self.queries.view(), left)?;
            first.searcher().search_in_rounds(queries.view(), &first.request, &first.selection, true)
        };
        let scanned = match has_thread.and_then(|()| in_live_pool(scan)) {
            Ok(scanned) => scanned,
            Err(error) => return self.fail(&error),
        };
        let calls = std::mem::take(&mut self.unanswered);
        for (from, place) in left.iter().enumerate() {
            let call = &calls[calls.partition_point(|call| call.places.end <= *place)];
            let query = call.first + place - call.places.start;
            self.bundles[call.bundle]
                .board
                .write(|found| found.fill(query, scanned.pairs(from), scanned.scanned[from]));
        }
        let mut answered = Answered::default();
        self.finish(&calls, &mut answered);
        answered.tasks.into_iter().chain(answered.threads).for_each(Waker::wake);
    }

    fn fail(self, error: &Error) {
        let boards = Vec::from_iter(self.bundles.into_iter().map(Bundle::into_board));
        boards.into_iter().for_each(|mut board| board.close(Err(error.clone())));
    }
}

impl Answered {
    fn tell(&mut self, board: &mut Board, are_threads: bool, calls: &[Call]) {
        let wakers = if are_threads { &mut self.threads } else { &mut self.tasks };
        board.tell(calls.iter().map(|call| call.seat), wakers);
    }
}

fn by_bundle(calls: &[Call]) -> impl Iterator<Item = &[Call]> {
    calls.chunk_by(|a, b| a.bundle == b.bundle)
}

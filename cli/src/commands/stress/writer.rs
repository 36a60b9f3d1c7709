//! One thread writes while the others search. No answer may mix two writes, or miss one that has returned.
//!
//! Each round moves a few marker rows farther off, all in one upsert; adds rows; and removes the last round's.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Result, ensure};
use warpwalk::{Filter, Index, SearchOptions, Vectors};

use super::calls::{self, Call, Hits};

const MARKERS: Range<u64> = 1 << 40..(1 << 40) + 8;
const FIRST_ADDED: u64 = 1 << 41;

pub struct Writer<'a> {
    index: &'a Index,
    markers: Filter,
    added_a_round: u64,
    /// Rounds that have returned.
    done: AtomicU64,
    stopping: AtomicBool,
}

impl<'a> Writer<'a> {
    pub fn new(index: &'a Index) -> Result<Self> {
        let markers = Filter::allow(MARKERS);
        let added_a_round = 1 + index.info().len as u64 / 200;
        let writer = Self { index, markers, added_a_round, done: 0.into(), stopping: false.into() };
        writer.write(0).map(|()| writer)
    }

    /// Writes for as long as `search` runs. Also gives the number of rounds.
    pub fn beside<T>(&self, search: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
        std::thread::scope(|scope| {
            let rounds = (1..).take_while(|_| !self.stopping.load(Ordering::Relaxed));
            let writing = scope.spawn(|| rounds.into_iter().try_for_each(|round| self.write(round)));
            let searched = search();
            self.stopping.store(true, Ordering::Relaxed);
            writing.join().expect("a write never panics")?;
            self.index.verify()?;
            Ok((searched?, self.done.load(Ordering::Acquire)))
        })
    }

    fn write(&self, round: u64) -> Result<()> {
        let dim = self.index.info().dim;
        let markers = Vec::from_iter(MARKERS);
        self.index.upsert(&markers, Vectors::new(&vec![marker_value(round); markers.len() * dim], dim)?)?;
        let rows = calls::random_rows(self.added_a_round as usize, dim, !round)?;
        self.index.add(&Vec::from_iter(self.added_in(round)), Vectors::new(&rows, dim)?)?;
        if let Some(last) = round.checked_sub(1) {
            let removed = self.index.remove(&Vec::from_iter(self.added_in(last)))?;
            ensure!(removed as u64 == self.added_a_round, "round {round} removed {removed} rows");
        }
        self.done.store(round + 1, Ordering::Release);
        Ok(())
    }

    fn added_in(&self, round: u64) -> Range<u64> {
        FIRST_ADDED + round * self.added_a_round..FIRST_ADDED + (round + 1) * self.added_a_round
    }

    /// Makes the call twice with `search`: over the graph, and for the markers alone. `rows` are the first rows.
    pub fn check(
        &self,
        call: &Call<'_>,
        rows: &[f32],
        search: impl Fn(&SearchOptions) -> Result<Hits>,
    ) -> Result<()> {
        let round = self.done.load(Ordering::Acquire) - 1;
        let dim = call.queries.dim();
        let removed = FIRST_ADDED..self.added_in(round).start;
        for (ids, _) in search(&calls::options(call.k))? {
            ensure!(ids.len() >= call.k.min(rows.len() / dim), "a query with k = {} got {ids:?}", call.k);
            ensure!(!ids.iter().any(|id| removed.contains(id)), "{ids:?} has a row removed by round {round}");
        }
        let found = search(&SearchOptions::new(call.k).filter(&self.markers))?;
        for ((ids, distances), query) in found.iter().zip(rows[call.first_row * dim..].chunks(dim)) {
            let whole =
                ids.len() == MARKERS.take(call.k).count() && ids.iter().all(|id| MARKERS.contains(id));
            ensure!(
                whole && distances.iter().all(|&d| d == distances[0]),
                "half a write shows: {ids:?}, {distances:?}"
            );
            let least: f32 = query.iter().map(|x| (x - marker_value(round)).powi(2)).sum();
            ensure!(
                distances[0] >= 0.9999 * least,
                "a search that began after round {round} saw an earlier one"
            );
        }
        Ok(())
    }
}

fn marker_value(round: u64) -> f32 {
    -1.0 - round as f32 / 8.0
}

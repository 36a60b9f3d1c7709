//! The beam search over a graph, which both searching and building use.

use std::cell::RefCell;
use std::cmp::Reverse;

use super::hit::Hit;
use super::router::Router;
use super::space::Scorer;
use crate::graph::{HostEdges, NO_EDGE};
use crate::rows::prefetch;
use crate::search::Walk;

/// The entries that a walk starts from.
const STARTS: usize = 8;

/// The entries that an outlier takes a step from.
const OUTLIER_STARTS: usize = 24;

/// A graph, of any degree.
pub(crate) trait Lists {
    /// The edges of `slot`, with the padding.
    fn of(&self, slot: u32) -> &[u32];
}

impl<const WIDTH: usize> Lists for Vec<[u32; WIDTH]> {
    #[inline(always)]
    fn of(&self, slot: u32) -> &[u32] {
        &self[slot as usize]
    }
}

impl Lists for HostEdges {
    #[inline(always)]
    fn of(&self, slot: u32) -> &[u32] {
        self.get(slot)
    }
}

thread_local! {
    static WALKER: RefCell<Walker> = RefCell::default();
}

/// Lends this thread's walker. `work` must not call rayon, which may run another walk on this thread.
pub(crate) fn with_walker<T>(work: impl FnOnce(&mut Walker) -> T) -> T {
    WALKER.with_borrow_mut(work)
}

/// A walk's state, kept for its allocations.
#[derive(Default)]
pub(crate) struct Walker {
    beam: Beam,
    /// One bit a slot, set for those in `trail`.
    seen: Vec<u64>,
    trail: Vec<u32>,
    /// Rows that tied with the row that led to them, and so are likely its copies.
    copies: Vec<Hit>,
}

/// The best rows seen, in order. Expanded ones are marked, and all before `next` are.
#[derive(Default)]
struct Beam {
    hits: Vec<Hit>,
    room: usize,
    next: usize,
    /// The rows for which there was no room, kept only if `window` is not 0.
    spilled: Vec<Hit>,
    /// How many of the best rows are watched.
    window: usize,
    /// The most rows that have been expanded above one that was next.
    depth: usize,
    /// The mean depth at which the watched rows were found.
    found_at: f32,
}

impl Beam {
    #[inline(always)]
    fn offer(&mut self, hit: Hit) -> bool {
        if self.hits.len() == self.room {
            let last = self.hits[self.room - 1];
            if self.window > 0 {
                self.spilled.push(hit.max(last));
            }
            if hit >= last {
                return false;
            }
            self.hits.pop();
        }
        let place = self.hits.partition_point(|&kept| kept < hit);
        // A tie is no find.
        if place < self.window
            && self.hits.get(self.window - 1).is_none_or(|last| hit.distance() < last.distance())
        {
            self.found_at += (self.depth as f32 - self.found_at) / self.window as f32;
        }
        self.hits.insert(place, hit);
        self.next = self.next.min(place);
        true
    }

    /// Marks and returns the nearest unexpanded row, unless `rule` says to stop.
    #[inline(always)]
    fn take(&mut self, rule: Walk, k: usize) -> Option<Hit> {
        self.next += self.hits[self.next..].iter().take_while(|hit| hit.is_marked()).count();
        self.depth = self.depth.max(self.next);
        let hit = *self.hits.get(self.next)?;
        let within_reach = || hit.distance() <= rule.reach * self.hits[k - 1].distance();
        let wanted = self.next < rule.floor || (self.next < rule.beam && within_reach());
        wanted.then(|| self.hits[self.next].mark()).map(|()| hit)
    }
}

impl Walker {
    /// Forgets the last walk, and starts one that keeps `room` rows, from the nearest entries.
    pub fn start(&mut self, scorer: &Scorer<'_>, router: &Router, room: usize) {
        self.trail.drain(..).for_each(|slot| self.seen[slot as usize / 64] = 0);
        self.seen.resize(self.seen.len().max(scorer.space().rows.len().div_ceil(64)), 0);
        self.copies.clear();
        self.beam.hits.clear();
        self.beam.room = STARTS.min(room);
        self.beam.next = 0;
        self.beam.spilled.clear();
        self.beam.window = 0;
        self.beam.depth = 0;
        self.beam.found_at = 0.0;
        router.route(scorer, |hit| _ = self.beam.offer(hit));
        self.beam.room = room;
        for slot in self.beam.hits.iter().map(|hit| hit.slot()) {
            self.trail.push(slot);
            self.seen[slot as usize / 64] |= 1 << (slot % 64);
        }
    }

    /// From now on, notes when the best `window` rows are found, and lets the list be widened.
    pub fn watch(&mut self, window: usize) {
        self.beam.window = window;
    }

    /// Makes room for at least `beam` rows, and fills it from those that had none.
    pub fn widen(&mut self, beam: usize) {
        let Beam { hits, room, spilled, .. } = &mut self.beam;
        if beam <= *room {
            return;
        }
        *room = 2 * beam;
        let kept = hits.len();
        let staying = spilled.len().saturating_sub(*room - kept);
        if staying > 0 {
            spilled.select_nth_unstable_by_key(staying, |&hit| Reverse(hit));
        }
        hits.extend(spilled.drain(staying..));
        hits[kept..].sort_unstable();
    }

    /// How many of the best rows are expanded, once a walk has stopped.
    pub fn settled(&self) -> usize {
        self.beam.next
    }

    /// The mean depth at which the watched rows were found.
    pub fn found_at(&self) -> f32 {
        self.beam.found_at
    }

    /// Adds more rows to start from.
    pub fn include(&mut self, scorer: &Scorer<'_>, slots: &[u32]) {
        let first = self.see(scorer, slots);
        scorer.score(&self.trail[first..], |slot, score| _ = self.beam.offer(Hit::new(slot, score)));
    }

    /// For a point that lies apart from the rows. It is near several regions, and the heads do not lead to them all.
    pub fn try_other_entries(&mut self, scorer: &Scorer<'_>, router: &Router, edges: &impl Lists) {
        for entry in router.nearest(scorer, OUTLIER_STARTS) {
            self.include(scorer, &[entry.slot()]);
            self.include(scorer, edges.of(entry.slot()));
        }
    }

    /// Walks until `rule` says to stop. `k` is at most the floor.
    pub fn walk(&mut self, scorer: &Scorer<'_>, edges: &impl Lists, rule: Walk, k: usize) {
        // Copies would crowd all else out of the beam, so they join only when the walk has settled.
        self.settle(scorer, edges, rule, k);
        self.copies.drain(..).for_each(|copy| _ = self.beam.offer(copy));
        self.expand(scorer, edges, rule, k, true);
    }

    /// As [`walk`](Self::walk), but leaves out the copies of the rows that it finds.
    pub fn settle(&mut self, scorer: &Scorer<'_>, edges: &impl Lists, rule: Walk, k: usize) {
        self.expand(scorer, edges, rule, k, false);
    }

    fn expand(&mut self, scorer: &Scorer<'_>, edges: &impl Lists, rule: Walk, k: usize, with_copies: bool) {
        while let Some(from) = self.beam.take(rule, k) {
            let first = self.see(scorer, edges.of(from.slot()));
            scorer.score(
                &self.trail[first..],
                #[inline(always)]
                |slot, score| {
                    if score == from.distance() && !with_copies {
                        self.copies.push(Hit::new(slot, score));
                    } else if self.beam.offer(Hit::new(slot, score)) {
                        prefetch(edges.of(slot));
                    }
                },
            );
        }
    }

    /// The best rows seen, nearest first.
    pub fn hits(&self) -> &[Hit] {
        &self.beam.hits
    }

    /// Puts those of `slots` not yet seen at the end of the trail, and returns where they begin.
    #[inline(always)]
    fn see(&mut self, scorer: &Scorer<'_>, slots: &[u32]) -> usize {
        let first = self.trail.len();
        self.trail.extend_from_slice(slots);
        let fresh = &mut self.trail[first..];
        let seen = &mut self.seen[..];
        let mut count = 0;
        // No branch on the bit, which no predictor can guess.
        for &slot in slots {
            if slot == NO_EDGE {
                break;
            }
            let word = &mut seen[slot as usize / 64];
            let bit = 1 << (slot % 64);
            fresh[count] = slot;
            count += usize::from(*word & bit == 0);
            *word |= bit;
        }
        self.trail.truncate(first + count);
        let space = *scorer.space();
        for &slot in &self.trail[first..] {
            space.prefetch_code(slot);
        }
        first
    }
}

//! Links new rows into a finished graph, in batches as a build does, and checks that each can be found.

use std::sync::{Arc, LazyLock};

use rayon::prelude::*;

use super::draft::{Draft, KEPT};
use super::insert::{GROWTH, RULE};
use super::outliers::{MOST_KIN, OUTLIER};
use super::products;
use super::prune::prune;
use super::repair;
use super::reverse_edges::admit;
use crate::cpu::search::{Hit, Router, Space, Walker, surroundings, with_walker};
use crate::graph::{Adjacency, Catalog, DEGREE, padded};
use crate::search::Walk;
use crate::types::{Result, Stage};
use crate::util::SlotSet;

/// A row is remote if its nearest is this many times farther off, squared, than rows there are from each other.
const REMOTE: f32 = 8.0;

/// A walk that finds fewer live rows than this goes farther.
const FEWEST_LIVE: usize = 8;

/// An outlier also starts from up to this many rows from all over, among which are some of even a very rare kind.
const MOST_SAMPLED: usize = 1 << 16;

/// Outliers that come often are of no rare kind. Their samples shrink, to about this many rows for each new one.
const SAMPLED_A_ROW: usize = 1024;

/// A geometry, and the way into the graph under it.
pub(crate) struct Route<'a> {
    pub space: Space<'a>,
    pub router: &'a mut Arc<Router>,
}

pub(crate) struct Linker<'a> {
    pub linked: Route<'a>,
    /// Under the inner product, the geometry that searches use.
    pub products: Option<Route<'a>>,
    pub draft: &'a mut Draft,
    pub catalog: &'a Catalog,
}

enum Choice {
    CopyOf(u32),
    Edges { targets: Vec<u32>, remote: bool },
}

impl Linker<'_> {
    /// The rows of a batch cannot find each other, and the new rows may all be neighbours. So a batch is
    /// small beside the new rows before it, and is spread evenly over them.
    ///
    /// `earlier` are the live rows that were added last.
    pub fn link(&mut self, slots: &[u32], earlier: &[u32], stage: Stage<'_>) -> Result<()> {
        let mut turns: Vec<u32> = (0..slots.len() as u32).collect();
        turns.sort_unstable_by_key(|at| at.reverse_bits());
        turns.iter_mut().for_each(|turn| *turn = slots[*turn as usize]);
        let mut unlinked = SlotSet::from_iter(slots.iter().copied());
        let (mut done, mut outliers) = (0, 0);
        while done < turns.len() {
            let end = turns.len().min(done + done / GROWTH + 1);
            let batch = &turns[done..end];
            let sampled = MOST_SAMPLED.min((MOST_SAMPLED + SAMPLED_A_ROW * done) / (outliers + 1));
            let latest = turns[..done].iter().chain(earlier.iter().rev()).take(MOST_KIN).copied();
            // Rows of a new kind tend to come together, and those of an old one may be anywhere.
            let kin = latest.chain(self.sample(sampled, batch[0]).filter(|&slot| !unlinked.has(slot)));
            let (choices, are_outliers) = self.choose_all(batch, kin);
            outliers += are_outliers.into_iter().filter(|&is| is).count();
            self.link_batch(batch, choices);
            unlinked.remove_all(batch);
            done = end;
            stage.report_count(done, turns.len())?;
        }
        Ok(())
    }

    /// The live ones of about `count` slots at even steps, which start at a place that follows the `seed`.
    fn sample(&self, count: usize, seed: u32) -> impl Iterator<Item = u32> {
        let step = self.catalog.len().div_ceil(count);
        let slots = (seed % step as u32..self.catalog.len() as u32).step_by(step);
        slots.filter(|&slot| self.catalog.is_live(slot))
    }

    /// Most batches have no outlier, so `kin` is gathered only once one asks for it.
    fn choose_all(&self, batch: &[u32], kin: impl Iterator<Item = u32> + Send) -> (Vec<Choice>, Vec<bool>) {
        let kin = LazyLock::new(|| Vec::from_iter(kin));
        batch.par_iter().map(|&slot| self.choose(slot, || &kin)).unzip()
    }

    fn link_batch(&mut self, batch: &[u32], choices: Vec<Choice>) {
        let mut distinct = Vec::new();
        let mut reversed = Vec::new();
        let mut entries = Vec::new();
        for (&slot, choice) in batch.iter().zip(choices) {
            match choice {
                Choice::CopyOf(original) => self.splice_copy(original, slot),
                Choice::Edges { targets, remote } => {
                    reversed.extend(targets.iter().map(|&target| (target, slot)));
                    *self.draft.list_mut(slot) = padded(targets);
                    distinct.push(slot);
                    // It may be the first of a cluster, and the rest must find it.
                    entries.extend((remote && self.draft.add_entry(slot)).then_some(slot));
                }
            }
        }
        self.add_reversed(reversed);
        distinct.iter().for_each(|&slot| self.attach(slot));
        self.route_to(&entries);
        let entries = repair::make_findable(&self.linked.space, self.linked.router, self.draft, &distinct);
        self.route_to(&entries);
        if let Some(Route { space, router }) = &self.products {
            products::link(space, router, self.draft, &distinct, &self.catalog.removed);
        }
    }

    /// Makes sure of an edge to the new row in `slot`. It takes over the one that it displaces.
    fn attach(&mut self, slot: u32) {
        let near = self.draft.list(slot);
        if near.iter().all(|&from| !self.draft.list(from).contains(&slot)) {
            let with_room = near.iter().find(|&&from| self.draft.list(from).len() < DEGREE);
            if let Some(lost) = self.draft.link(*with_room.unwrap_or(&near[0]), slot, DEGREE - 1) {
                self.draft.link(slot, lost, DEGREE - 1);
            }
        }
    }

    /// Also says whether the row is an outlier. Only then does it ask for `kin`, the rows that may be of its kind.
    fn choose<'k>(&self, slot: u32, kin: impl Fn() -> &'k [u32]) -> (Choice, bool) {
        let Route { space, router } = &self.linked;
        let scorer = space.at(slot);
        with_walker(|walker| {
            walker.start(&scorer, router, RULE.beam);
            walker.settle(&scorer, self.draft.edges(), RULE, 1);
            let around = surroundings(&scorer, self.draft.edges(), walker.hits());
            let is_outlier = around.outlier_factor() > OUTLIER;
            if is_outlier {
                walker.include(&scorer, kin());
                walker.settle(&scorer, self.draft.edges(), RULE, 1);
            }
            let remote = self.is_remote(walker.hits());
            if remote {
                // A walk says little about a row that is far from all, and other such rows are entries.
                walker.include(&scorer, self.draft.entries());
                walker.settle(&scorer, self.draft.edges(), RULE, 1);
            }
            let live = |walker: &Walker| {
                Vec::from_iter(walker.hits().iter().copied().filter(|hit| self.catalog.is_live(hit.slot())))
            };
            let mut hits = live(walker);
            // All around it may have been removed.
            for beam in (1..).map(|round| RULE.beam << (2 * round)) {
                if hits.len() >= FEWEST_LIVE || walker.hits().len() < beam / 4 {
                    break;
                }
                walker.start(&scorer, router, beam);
                walker.include(&scorer, self.draft.entries());
                walker.walk(&scorer, self.draft.edges(), Walk::whole(beam), 1);
                hits = live(walker);
            }
            // Only a graph that is cut off from its live rows leads to none.
            let hits = if hits.is_empty() { walker.hits() } else { &hits };
            let point = |slot: u32| space.geometry.point(&space.rows.wide_row(slot as usize));
            if point(hits[0].slot()) == point(slot) {
                return (Choice::CopyOf(hits[0].slot()), is_outlier);
            }
            let remote = remote && self.is_remote(hits);
            (Choice::Edges { targets: prune(space, hits, KEPT), remote }, is_outlier)
        })
    }

    fn is_remote(&self, hits: &[Hit]) -> bool {
        let typical = hits[hits.len() / 2].slot();
        let around = self.draft.list(typical);
        let mut close = 0;
        let scorer = self.linked.space.at(typical);
        scorer.score(around, |_, score| close += usize::from(REMOTE * score < hits[0].distance()));
        2 * close > around.len()
    }

    /// Puts `slot` in the ring of copies after `original`, with its edges. No other row links to it.
    fn splice_copy(&mut self, original: u32, slot: u32) {
        let space = &self.linked.space;
        let shared = *self.draft.edges().get(original);
        let point = |slot: u32| space.geometry.point(&space.rows.wide_row(slot as usize));
        let list = self.draft.list(original);
        let in_ring = list.first().is_some_and(|&next| point(next) == point(slot));
        let place = if in_ring { 0 } else { list.len().min(DEGREE - 1) };
        let displaced = list.get(place).copied();
        let rest = list.iter().copied().filter(|&to| to != shared[place]);
        *self.draft.list_mut(slot) = padded(displaced.into_iter().chain([original]).chain(rest));
        let list = self.draft.list_mut(original);
        list[place] = slot;
        list[..=place].rotate_right(1);
    }

    /// Takes pairs of an old slot and a new one that links to it.
    fn add_reversed(&mut self, mut reversed: Vec<(u32, u32)>) {
        reversed.sort_unstable();
        let gains: Vec<&[(u32, u32)]> = reversed.chunk_by(|a, b| a.0 == b.0).collect();
        let admitted = |gained: &[(u32, u32)]| {
            let owner = gained[0].0;
            let space = &self.linked.space;
            let old = *self.draft.edges().get(owner);
            let new = gained.iter().fold(old, |list, &(_, slot)| {
                let its_own = self.draft.list(slot);
                // Only through lower slots, so that no two rows each leave an edge to the other.
                let steps = its_own.iter().filter(|&&step| step < owner && self.catalog.is_live(step));
                let leads_to = |to| {
                    its_own.contains(&to)
                        || steps.clone().any(|&step| self.draft.edges().get(step).contains(&to))
                };
                admit(space, self.catalog, owner, list, slot, leads_to)
            });
            (new != old).then_some((owner, new))
        };
        let lists: Vec<_> = gains.into_par_iter().with_min_len(DEGREE).filter_map(admitted).collect();
        lists.into_iter().for_each(|(owner, list)| *self.draft.list_mut(owner) = list);
    }

    pub fn route_to(&mut self, entries: &[u32]) {
        if !entries.is_empty() {
            for Route { space, router } in [&mut self.linked].into_iter().chain(&mut self.products) {
                Arc::make_mut(router).add(space, entries);
            }
        }
    }
}

//! One cycle of upkeep: mark, sweep, vacate.

use rayon::prelude::*;

use super::editor::Editor;
use crate::graph::adjacency::{Adjacency, DEGREE, EdgeLists, List, distinct, filled, mask};
use crate::graph::entries::MAX_ENTRIES;
use crate::graph::repair::islands;
use crate::types::Result;
use crate::util::SlotSet;

/// The most lists that are taken out at once.
const MOST_LISTS: usize = 1 << 16;

/// In lists read: the work of any step, and of bypassing the doomed rows in one list.
const LEAST_WORK: usize = 64;
const BYPASSING: usize = 3;

/// The unreached slots that get a path at one time. Most of an island is reached through its first few.
const STRAYS_AT_ONCE: usize = 256;

/// This many unreached slots with neighbours in common, and none that is reached, get an entry.
const ISLAND: usize = 8;

/// Fewer lists than this are not worth another thread.
const LEAST_SHARE: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct Cycle {
    doomed: SlotSet,
    is_marked: bool,
    /// The slots that have a path with no doomed row on it,
    reached: SlotSet,
    /// and those of them whose lists are still to be read.
    frontier: SlotSet,
    /// The slots whose lists may lead to a doomed row.
    unswept: SlotSet,
    cursor: u32,
}

#[derive(Default)]
pub(super) struct Step {
    pub work: usize,
    pub stranded: Vec<u32>,
    pub vacated: Vec<u32>,
}

impl Cycle {
    pub fn new(doomed: SlotSet) -> Self {
        Self { doomed, ..Self::default() }
    }

    pub fn is_over(&self) -> bool {
        self.doomed.is_empty()
    }

    /// A new row may have been handed an old one's edge to a doomed row.
    pub fn note_added(&mut self, slots: &[u32], changed: &[u32]) {
        match self.is_marked {
            true => self.unswept.insert_all(slots),
            false => self
                .frontier
                .insert_all(&Vec::from_iter(changed.iter().copied().filter(|&slot| self.reached.has(slot)))),
        };
    }

    /// Does up to about that much `work`.
    pub fn step(&mut self, editor: &mut dyn Editor, work: usize) -> Result<Step> {
        let mut step = Step::default();
        step.work = LEAST_WORK.max(match () {
            () if !self.frontier.is_empty() => self.mark(editor, work.min(MOST_LISTS))?,
            () if !self.is_marked => self.find_strays(editor, &mut step.stranded)?,
            () if !self.unswept.is_empty() => {
                BYPASSING * self.sweep(editor, (work / BYPASSING).min(MOST_LISTS), &mut step.stranded)?
            }
            () => {
                step.vacated = self.doomed.take_from(0, work);
                step.vacated.len()
            }
        });
        Ok(step)
    }

    /// A level, or a part of one, of a breadth-first search.
    fn mark(&mut self, editor: &dyn Editor, count: usize) -> Result<usize> {
        let EdgeLists { slots, edges } =
            editor.lists(take_next(&mut self.frontier, &mut self.cursor, count))?;
        let read = |(slots, edges): (&[u32], &[List])| {
            let (mut unswept, mut unreached) = (Vec::new(), Vec::new());
            for (&slot, list) in slots.iter().zip(edges) {
                // No doomed row is ever reached, so one look at most edges is enough.
                for &to in filled(list).iter().filter(|&&to| !self.reached.has(to)) {
                    if self.doomed.has(to) { unswept.push(slot) } else { unreached.push(to) }
                }
            }
            (unswept, unreached)
        };
        let parts = slots.par_chunks(LEAST_SHARE).zip(edges.par_chunks(LEAST_SHARE));
        let (unswept, unreached): (Vec<_>, Vec<_>) = parts.map(read).unzip();
        self.unswept.insert_all(&unswept.concat());
        self.frontier.insert_all(&self.reached.insert_all(&distinct(unreached.concat())));
        Ok(slots.len())
    }

    fn reach(&mut self, slot: u32) {
        if self.reached.insert(slot) {
            self.frontier.insert(slot);
        }
    }

    /// Once the search has ended, starts it again from what it has missed. If that is nothing, the sweep begins.
    fn find_strays(&mut self, editor: &mut dyn Editor, stranded: &mut Vec<u32>) -> Result<usize> {
        let entries =
            Vec::from_iter(editor.entries().iter().copied().filter(|&entry| !self.doomed.has(entry)));
        entries.iter().for_each(|&entry| self.reach(entry));
        if !self.frontier.is_empty() {
            return Ok(0);
        }
        let catalog = editor.catalog();
        let outside = |range| SlotSet::outside([&self.reached, &self.doomed, &catalog.vacant], range);
        let strays = outside(self.cursor..catalog.len() as u32).chain(outside(0..self.cursor));
        let strays = editor.lists(distinct(strays.take(STRAYS_AT_ONCE).collect()))?;
        if strays.slots.is_empty() {
            return self.begin_sweep(editor);
        }
        let anchor =
            |&stray: &u32| Some((*strays.list(stray).iter().find(|&&to| self.reached.has(to))?, stray));
        let mut links = Vec::from_iter(strays.slots.iter().filter_map(anchor));
        if links.is_empty() {
            let mut firsts = islands(&strays.slots, |at| filled(&strays.edges[at]).iter().copied(), ISLAND);
            firsts.truncate(MAX_ENTRIES - editor.entries().len());
            if !firsts.is_empty() {
                return editor.add_entries(firsts).map(|()| strays.slots.len());
            }
            // Any path will do, since they will be linked again.
            links.extend(strays.slots.iter().map(|&stray| (entries[0], stray)));
            stranded.extend(&strays.slots);
        }
        let mut lists = editor.lists(distinct(links.iter().flat_map(|&(from, to)| [from, to]).collect()))?;
        for &(from, stray) in &links {
            // The stray takes over the edge that it displaces, in place of one that no path needs.
            if let Some(lost) = lists.link(from, stray, DEGREE - 1) {
                let spare = lists.list(stray).iter().rposition(|&to| self.reached.has(to));
                lists.link(stray, lost, spare.unwrap_or(DEGREE - 1));
            }
        }
        links.iter().for_each(|&(_, stray)| self.reach(stray));
        editor.set_lists(&lists).map(|()| 4 * strays.slots.len())
    }

    fn begin_sweep(&mut self, editor: &mut dyn Editor) -> Result<usize> {
        self.is_marked = true;
        self.reached = SlotSet::default();
        let starts = editor.entries().iter().copied().chain(editor.hubs());
        let retired = editor.lists(distinct(starts.filter(|&start| self.doomed.has(start)).collect()))?;
        if retired.slots.is_empty() {
            return Ok(0);
        }
        let neighbours = retired.edges.iter().flat_map(|list| filled(list)).copied();
        let heirs = distinct(neighbours.filter(|&slot| editor.catalog().is_live(slot)).collect());
        editor.retire_starts(&self.doomed, &heirs).map(|()| heirs.len() * DEGREE)
    }

    fn sweep(&mut self, editor: &mut dyn Editor, count: usize, stranded: &mut Vec<u32>) -> Result<usize> {
        let EdgeLists { slots, edges } =
            editor.lists(take_next(&mut self.unswept, &mut self.cursor, count))?;
        let read = |list: &List| (mask(list, |to| self.doomed.has(to)), filled(list).len() as u32);
        let read: Vec<_> = edges.par_iter().with_min_len(LEAST_SHARE).map(read).collect();
        let due = slots.iter().zip(read).filter(|(_, (mask, _))| *mask != 0);
        let (due, (masks, before)): (Vec<u32>, (Vec<_>, Vec<_>)) = due.unzip();
        let lengths = before.into_iter().zip(editor.bypass(&due, &masks)?);
        stranded.extend(
            due.into_iter()
                .zip(lengths)
                .filter(|(_, (before, after))| 2 * after < *before)
                .map(|(slot, _)| slot),
        );
        Ok(slots.len())
    }
}

/// Goes round the set, so that no call looks again at what the last has emptied.
fn take_next(set: &mut SlotSet, cursor: &mut u32, count: usize) -> Vec<u32> {
    let mut taken = set.take_from(*cursor, count);
    if taken.is_empty() {
        taken = set.take_from(0, count);
    }
    *cursor = taken.last().map_or(0, |&last| last);
    taken
}

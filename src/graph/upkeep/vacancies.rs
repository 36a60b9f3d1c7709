//! The vacant slots, in the order in which they will be used again.

use std::collections::VecDeque;
use std::sync::Arc;

/// A slot rests for this many writes, and until one row in [`LIVE_A_RESTING`] has been written. Hardly a search
/// lasts that long, and a snapshot that does costs a copy of the index.
const RESTING_WRITES: u64 = 2;
const LIVE_A_RESTING: usize = 128;

#[derive(Clone, Default)]
pub(crate) struct Vacancies {
    lots: VecDeque<Lot>,
    /// Rows, since the build or load.
    written: u64,
}

#[derive(Clone)]
struct Lot {
    slots: Arc<[u32]>,
    taken: usize,
    /// The first snapshot in which they are vacant.
    version: u64,
    /// The version, and the count of written rows, from which they may be used.
    rested: (u64, u64),
}

impl Vacancies {
    /// Those of a file, which no snapshot has ever read.
    pub fn new(slots: Vec<u32>) -> Self {
        Self { lots: [Lot { slots: slots.into(), taken: 0, version: 0, rested: (0, 0) }].into(), written: 0 }
    }

    /// They are vacant from `version` on, which has that many `live` rows.
    pub fn add(&mut self, slots: Vec<u32>, version: u64, live: usize) {
        let rested = (version + RESTING_WRITES, self.written + (live / LIVE_A_RESTING) as u64);
        self.lots.push_back(Lot { slots: slots.into(), taken: 0, version, rested });
    }

    /// Slots for `count` new rows of `version`, rising: vacant ones, and then those from `end` on. Also gives the
    /// first version that reads none of them.
    pub fn take(&mut self, count: usize, end: usize, version: u64) -> (Vec<u32>, u64) {
        self.written += count as u64;
        let mut slots = Vec::with_capacity(count);
        let mut unread_from = 0;
        while let Some(lot) = self.lots.front_mut()
            && slots.len() < count
            && lot.rested.0 <= version
            && lot.rested.1 <= self.written
        {
            let before = slots.len();
            slots.extend(lot.slots[lot.taken..].iter().take(count - before));
            lot.taken += slots.len() - before;
            unread_from = lot.version;
            if lot.taken == lot.slots.len() {
                self.lots.pop_front();
            }
        }
        slots.sort_unstable();
        slots.extend((end as u32..).take(count - slots.len()));
        (slots, unread_from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_used_again_in_turn_once_they_have_rested() {
        let mut vacancies = Vacancies::new(vec![9]);
        vacancies.add(vec![4, 7], 5, 512);
        vacancies.add(vec![1], 6, 0);
        assert_eq!(vacancies.take(2, 20, 6), (vec![9, 20], 0));
        assert_eq!(vacancies.take(1, 21, 7), (vec![21], 0));
        assert_eq!(vacancies.take(1, 22, 8), (vec![4], 5));
        assert_eq!(vacancies.take(3, 22, 9), (vec![1, 7, 22], 6));
    }
}

//! A set of slots, as a bitmap whose clones share what neither has changed.

use std::ops::Range;

use super::paged::Paged;

#[derive(Clone, Default)]
pub(crate) struct SlotSet {
    words: Paged<u64, 512>,
    len: usize,
}

impl SlotSet {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn has(&self, slot: u32) -> bool {
        self.words.get(slot as usize / 64) >> (slot % 64) & 1 != 0
    }

    /// Says whether it is new.
    pub fn insert(&mut self, slot: u32) -> bool {
        let is_new = !self.has(slot);
        if is_new {
            *self.words.at_mut(slot as usize / 64) |= 1 << (slot % 64);
            self.len += 1;
        }
        is_new
    }

    pub fn remove_all(&mut self, slots: &[u32]) {
        for &slot in slots {
            if self.has(slot) {
                *self.words.at_mut(slot as usize / 64) &= !(1 << (slot % 64));
                self.len -= 1;
            }
        }
    }

    /// Rising.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.iter_from(0)
    }

    fn iter_from(&self, first: u32) -> impl Iterator<Item = u32> {
        let words = self.words.iter_from(first as usize / 64).filter(|&(_, &word)| word != 0);
        words.flat_map(|(at, &word)| slots_in(at, word)).skip_while(move |&slot| slot < first)
    }

    /// Its slots in `range`, rising.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        self.iter_from(range.start as u32).map(|slot| slot as usize).take_while(move |&slot| slot < range.end)
    }

    /// Takes out up to `count`, from `first` on.
    pub fn take_from(&mut self, first: u32, count: usize) -> Vec<u32> {
        let taken = Vec::from_iter(self.iter_from(first).take(count));
        self.remove_all(&taken);
        taken
    }

    /// The slots in `range` that none of `sets` has, rising.
    pub fn outside<const N: usize>(sets: [&Self; N], range: Range<u32>) -> impl Iterator<Item = u32> {
        let missing = move |at: usize| !sets.iter().fold(0, |any, set| any | set.words.get(at));
        let words = range.start as usize / 64..(range.end as usize).div_ceil(64);
        words.flat_map(move |at| slots_in(at, missing(at))).filter(move |slot| range.contains(slot))
    }

    /// The stretches of `range` between the set's slots. None is empty.
    pub fn gaps(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let Range { mut start, end } = range;
        let gaps = self
            .within(start..end)
            .chain([end])
            .map(move |slot| std::mem::replace(&mut start, slot + 1)..slot);
        gaps.filter(|gap| !gap.is_empty())
    }

    /// The bitmap of the first `slots`.
    pub fn to_words(&self, slots: usize) -> Vec<u64> {
        let mut words = vec![0; slots.div_ceil(64)];
        let end = words.len();
        self.words.iter_from(0).take_while(|&(at, _)| at < end).for_each(|(at, &word)| words[at] = word);
        words
    }

    /// As [`Paged::is_same`].
    pub fn is_same(&self, other: &Self) -> bool {
        self.words.is_same(&other.words)
    }
}

fn slots_in(at: usize, mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let slot = (word != 0).then(|| at as u32 * 64 + word.trailing_zeros());
        word &= word.wrapping_sub(1);
        slot
    })
}

impl Extend<u32> for SlotSet {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, slots: I) {
        slots.into_iter().for_each(|slot| _ = self.insert(slot));
    }
}

impl FromIterator<u32> for SlotSet {
    fn from_iter<I: IntoIterator<Item = u32>>(slots: I) -> Self {
        let mut set = Self::default();
        set.extend(slots);
        set
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_set_agrees_with_a_tree_and_its_clones_stay_as_they_were() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut set = SlotSet::default();
        let mut model = BTreeSet::new();
        for _ in 0..20 {
            let earlier = (set.clone(), model.clone());
            for slot in (0..3000).map(|_| random.u32(..100_000)) {
                assert_eq!(set.insert(slot), model.insert(slot));
            }
            let first = random.u32(..100_000);
            let taken = set.take_from(first, 1000);
            assert!(taken.iter().eq(model.range(first..).take(1000)));
            taken.iter().for_each(|slot| _ = model.remove(slot));
            assert!(set.len() == model.len() && set.iter().eq(model.iter().copied()));
            assert!(earlier.0.iter().eq(earlier.1) && !earlier.0.is_same(&set));

            let others = Vec::from_iter((first / 2..first).filter(|slot| !model.contains(slot)));
            assert!(SlotSet::outside([&set], first / 2..first).eq(others.iter().copied()));
            assert!(
                set.gaps(first as usize / 2..first as usize).flatten().map(|slot| slot as u32).eq(others)
            );
        }
    }
}

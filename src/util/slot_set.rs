//! A set of slots, as a bitmap whose clones share what neither has changed.

use std::ops::Range;

use super::paged::Paged;

const PAGE_WORDS: usize = 512;
const PAGE_SLOTS: u32 = 64 * PAGE_WORDS as u32;

#[derive(Clone, Default)]
pub(crate) struct SlotSet {
    words: Paged<u64, PAGE_WORDS>,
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

    /// Gives those that are new. It is fastest if `slots` rise.
    pub fn insert_all(&mut self, slots: &[u32]) -> Vec<u32> {
        let new = self.set_all(slots, true);
        self.len += new.len();
        new
    }

    pub fn remove_all(&mut self, slots: &[u32]) {
        self.len -= self.set_all(slots, false).len();
    }

    /// Gives the slots whose bits change. A page with none stays shared.
    fn set_all(&mut self, slots: &[u32], bit: bool) -> Vec<u32> {
        let mut changed = Vec::with_capacity(slots.len());
        for run in slots.chunk_by(|a, b| a / PAGE_SLOTS == b / PAGE_SLOTS) {
            if run.iter().all(|&slot| self.has(slot) == bit) {
                continue;
            }
            let page = self.words.page_mut((run[0] / PAGE_SLOTS) as usize);
            for &slot in run {
                let (word, mask) = (&mut page[slot as usize / 64 % PAGE_WORDS], 1 << (slot % 64));
                if (*word & mask != 0) != bit {
                    *word ^= mask;
                    changed.push(slot);
                }
            }
        }
        changed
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

    /// The length of its bitmap. It never shrinks.
    pub fn num_words(&self) -> usize {
        self.words.pages().len() * PAGE_WORDS
    }

    /// The stretches of its bitmap that it does not share with an `earlier` clone, each after its first word's place.
    pub fn words_since(&self, earlier: &Self) -> Vec<(usize, Vec<u64>)> {
        let mut stretches = Vec::<(usize, Vec<u64>)>::new();
        let mut old_pages = earlier.words.pages();
        for (first, page) in (0..).step_by(PAGE_WORDS).zip(self.words.pages()) {
            if old_pages.next().is_some_and(|old| old.map(std::ptr::from_ref) == page.map(std::ptr::from_ref))
            {
                continue;
            }
            let page = page.unwrap_or(&[0; PAGE_WORDS]);
            match stretches.last_mut().filter(|(start, words)| start + words.len() == first) {
                Some((_, words)) => words.extend(page),
                None => stretches.push((first, page.to_vec())),
            }
        }
        stretches
    }
}

/// Those of the `word` at that place in a bitmap.
pub(crate) fn slots_in(at: usize, mut word: u64) -> impl Iterator<Item = u32> {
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
            for slot in (0..1500).map(|_| random.u32(..100_000)) {
                assert_eq!(set.insert(slot), model.insert(slot));
            }
            let slots = Vec::from_iter((0..1500).map(|_| random.u32(..100_000)));
            assert!(
                set.insert_all(&slots).into_iter().eq(slots.into_iter().filter(|&slot| model.insert(slot)))
            );
            let first = random.u32(..100_000);
            let taken = set.take_from(first, 1000);
            assert!(taken.iter().eq(model.range(first..).take(1000)));
            taken.iter().for_each(|slot| _ = model.remove(slot));
            assert!(set.len() == model.len() && set.iter().eq(model.iter().copied()));
            assert!(earlier.0.iter().eq(earlier.1));

            let others = Vec::from_iter((first / 2..first).filter(|slot| !model.contains(slot)));
            assert!(SlotSet::outside([&set], first / 2..first).eq(others.iter().copied()));
            assert!(
                set.gaps(first as usize / 2..first as usize).flatten().map(|slot| slot as u32).eq(others)
            );
        }
    }

    #[test]
    fn only_the_pages_that_changed_or_are_new_differ_from_a_clone() {
        let earlier = SlotSet::from_iter([1, 2 * PAGE_SLOTS + 1, 3 * PAGE_SLOTS]);
        let mut set = earlier.clone();
        set.insert_all(&[3 * PAGE_SLOTS]);
        set.remove_all(&[PAGE_SLOTS, 9 * PAGE_SLOTS]);
        assert_eq!(set.words_since(&earlier), []);

        set.remove_all(&[1]);
        set.insert_all(&[5 * PAGE_SLOTS + 66]);
        let mut new_pages = vec![0; 2 * PAGE_WORDS];
        new_pages[PAGE_WORDS + 1] = 4;
        assert_eq!(set.words_since(&earlier), [(0, vec![0; PAGE_WORDS]), (4 * PAGE_WORDS, new_pages)]);
        assert_eq!(set.num_words(), 6 * PAGE_WORDS);
    }
}

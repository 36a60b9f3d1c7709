//! The slots that a search may return: those that are not removed, and that its filter allows.

use crate::cuda::Uploaded;
use crate::sync::OnceLock;

/// Fewer than one slot in this many are only ever scanned.
pub(crate) const NARROW: usize = 16;

/// It has a list, a bitmap or both, and its size follows the smaller side: a few slots cost little.
pub(crate) struct Selection {
    /// A set bit for each slot that is left out. Slots past its end are in.
    barred: Option<Vec<u32>>,
    barred_count: usize,
    /// The slots that are in, rising, if they are under half of all.
    listed: Option<Vec<u32>>,
    /// Whether a caller's filter made it, and not removals alone.
    pub filtered: bool,
    pub on_gpu: OnceLock<Uploaded>,
}

impl Selection {
    /// All but `removed`, and what `earlier` removed. It stays right when slots are appended.
    pub fn without(earlier: Option<&Self>, removed: &[u32]) -> Self {
        let mut barred = earlier.and_then(|earlier| earlier.barred.clone()).unwrap_or_default();
        let mut barred_count = earlier.map_or(0, |earlier| earlier.barred_count);
        for &slot in removed {
            let (word, bit) = place_of(slot);
            barred.resize(barred.len().max(word + 1), 0);
            barred_count += usize::from(barred[word] & bit == 0);
            barred[word] |= bit;
        }
        Self { barred: Some(barred), barred_count, listed: None, filtered: false, on_gpu: OnceLock::new() }
    }

    /// What a deny filter leaves of `slots` slots.
    pub fn denying(removed: Option<&Self>, denied: &[u32], slots: usize) -> Self {
        let left = Self::without(removed, denied);
        if 2 * left.len(slots) >= slots {
            return Self { filtered: true, ..left };
        }
        Self::allowing(left.iter(slots).collect(), slots)
    }

    /// Only `allowed`, which rise, of `slots` slots.
    pub fn allowing(allowed: Vec<u32>, slots: usize) -> Self {
        let barred = (NARROW * allowed.len() >= slots).then(|| {
            let mut barred = vec![u32::MAX; slots.div_ceil(32)];
            allowed.iter().map(|&slot| place_of(slot)).for_each(|(word, bit)| barred[word] &= !bit);
            barred
        });
        let barred_count = slots - allowed.len();
        let listed = (2 * allowed.len() < slots).then_some(allowed);
        Self { barred, barred_count, listed, filtered: true, on_gpu: OnceLock::new() }
    }

    /// How many of the snapshot's `slots` are in.
    pub fn len(&self, slots: usize) -> usize {
        slots - self.barred_count
    }

    pub fn has(&self, slot: u32) -> bool {
        let (word, bit) = place_of(slot);
        match (&self.barred, &self.listed) {
            (Some(barred), _) => barred.get(word).is_none_or(|word| word & bit == 0),
            (None, listed) => listed.as_ref().is_some_and(|listed| listed.binary_search(&slot).is_ok()),
        }
    }

    pub fn listed(&self) -> Option<&[u32]> {
        self.listed.as_deref()
    }

    /// Only a selection that is too narrow for a walk has none.
    pub fn barred(&self) -> Option<&[u32]> {
        self.barred.as_deref()
    }

    fn iter(&self, slots: usize) -> impl Iterator<Item = u32> {
        (0..slots as u32).filter(|&slot| self.has(slot))
    }
}

fn place_of(slot: u32) -> (usize, u32) {
    (slot as usize / 32, 1 << (slot % 32))
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn allowing_some_and_denying_the_rest_agree_at_every_share() {
        let slots = 203;
        let mut random = fastrand::Rng::with_seed(1);
        for percent in [0, 2, 10, 49, 51, 90, 100] {
            let (allowed, denied): (Vec<u32>, Vec<u32>) =
                (0..slots as u32).partition(|_| random.u8(..100) < percent);
            let removed = Selection::without(None, &denied[..denied.len() / 2]);
            let denying = Selection::denying(Some(&removed), &denied, slots);
            for selection in [Selection::allowing(allowed.clone(), slots), denying] {
                assert_eq!(selection.len(slots), allowed.len());
                assert_eq!(selection.iter(slots).collect::<Vec<_>>(), allowed);
                assert!(selection.listed().is_none_or(|listed| listed == allowed));
            }
        }
    }
}

//! The slots that a search may return: those that are not removed, and that its filter allows.

use std::sync::Arc;

use crate::util::sync::OnceLock;

/// Fewer than one slot in this many are only ever scanned.
pub(crate) const NARROW: usize = 16;

/// A selection's bitmap and then its list, in the memory of a device.
pub(crate) trait DeviceCopy: Send + Sync {
    fn address(&self) -> u64;
}

/// It has a list, a bitmap or both, and its size follows the smaller side: a few slots cost little.
pub(crate) struct Selection {
    /// A set bit for each slot that is left out. Slots past its end are in.
    deny_bits: Option<Vec<u32>>,
    denied_count: usize,
    /// The slots that are in, rising, if they are under half of all.
    listed: Option<Vec<u32>>,
    /// Whether a caller's filter made it, and not removals alone.
    pub filtered: bool,
    /// Made by the first search or write on a device that needs it.
    pub on_device: OnceLock<Box<dyn DeviceCopy>>,
}

impl Selection {
    /// All but `removed`, and what `earlier` removed. It stays right when slots are appended.
    pub fn without(earlier: Option<&Self>, removed: &[u32]) -> Self {
        let mut deny_bits = earlier.and_then(|earlier| earlier.deny_bits.clone()).unwrap_or_default();
        let mut denied_count = earlier.map_or(0, |earlier| earlier.denied_count);
        for &slot in removed {
            let (word, bit) = place_of(slot);
            deny_bits.resize(deny_bits.len().max(word + 1), 0);
            denied_count += usize::from(deny_bits[word] & bit == 0);
            deny_bits[word] |= bit;
        }
        Self {
            deny_bits: Some(deny_bits),
            denied_count,
            listed: None,
            filtered: false,
            on_device: OnceLock::new(),
        }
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
        let deny_bits = (NARROW * allowed.len() >= slots).then(|| {
            let mut deny_bits = vec![u32::MAX; slots.div_ceil(32)];
            allowed.iter().map(|&slot| place_of(slot)).for_each(|(word, bit)| deny_bits[word] &= !bit);
            deny_bits
        });
        let denied_count = slots - allowed.len();
        let listed = (2 * allowed.len() < slots).then_some(allowed);
        Self { deny_bits, denied_count, listed, filtered: true, on_device: OnceLock::new() }
    }

    /// How many of the snapshot's `slots` are in.
    pub fn len(&self, slots: usize) -> usize {
        slots - self.denied_count
    }

    pub fn has(&self, slot: u32) -> bool {
        let (word, bit) = place_of(slot);
        match (&self.deny_bits, &self.listed) {
            (Some(deny_bits), _) => deny_bits.get(word).is_none_or(|word| word & bit == 0),
            (None, listed) => listed.as_ref().is_some_and(|listed| listed.binary_search(&slot).is_ok()),
        }
    }

    pub fn listed(&self) -> Option<&[u32]> {
        self.listed.as_deref()
    }

    /// Only a selection that is too narrow for a walk has none.
    pub fn deny_bits(&self) -> Option<&[u32]> {
        self.deny_bits.as_deref()
    }

    fn iter(&self, slots: usize) -> impl Iterator<Item = u32> {
        (0..slots as u32).filter(|&slot| self.has(slot))
    }
}

/// The queries of a batch that have one filter.
pub(crate) struct FilterGroup {
    pub queries: Vec<usize>,
    pub selection: Option<Arc<Selection>>,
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

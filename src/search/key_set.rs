//! A set of 64-bit keys that answers in two or three reads, on the host and on a GPU alike.

use super::device_copy::DeviceCopies;
use crate::util::{scramble, unscramble};

pub(crate) struct KeySet {
    /// Scrambled, and rising.
    pub keys: Vec<u64>,
    /// Where the keys of each bucket start, and their end. Buckets split the range of keys evenly.
    pub starts: Vec<u32>,
    pub on_device: DeviceCopies,
}

impl KeySet {
    pub fn new(mut keys: Vec<u64>) -> Self {
        keys.iter_mut().for_each(|key| *key = scramble(*key));
        keys.sort_unstable();
        keys.dedup();
        let buckets = keys.len() / 2 + 1;
        let mut starts = vec![0; buckets + 1];
        keys.iter().for_each(|&key| starts[bucket_of(key, buckets) + 1] += 1);
        (0..buckets).for_each(|bucket| starts[bucket + 1] += starts[bucket]);
        Self { keys, starts, on_device: DeviceCopies::default() }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline(always)]
    pub fn has(&self, key: u64) -> bool {
        let key = scramble(key);
        let bucket = bucket_of(key, self.starts.len() - 1);
        self.keys[self.starts[bucket] as usize..self.starts[bucket + 1] as usize].binary_search(&key).is_ok()
    }

    /// In no useful order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.keys.iter().map(|&key| unscramble(key))
    }
}

fn bucket_of(scrambled: u64, buckets: usize) -> usize {
    (((scrambled >> 32) * buckets as u64) >> 32) as usize
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_set_has_its_keys_and_no_others() {
        for len in [0, 1, 2, 1000] {
            let keys = Vec::from_iter((0..len).map(|at| u64::MAX - 3 * at));
            let set = KeySet::new(keys.repeat(2));
            assert!((0..4000).all(|at| set.has(u64::MAX - at) == (at % 3 == 0 && at / 3 < len)));
            let mut listed = Vec::from_iter(set.iter());
            listed.sort_by(|a, b| b.cmp(a));
            assert_eq!(listed, keys);
        }
    }
}

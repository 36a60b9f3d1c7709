//! A map from 64-bit keys whose clones share what neither has changed: a hash trie (Bagwell, 2001) with sorted
//! leaves. No change costs more than the keys that it names.

use std::sync::Arc;

use rayon::prelude::*;

use super::scramble::scramble;

const FANOUT_BITS: u32 = 4;
const FANOUT: usize = 1 << FANOUT_BITS;
const LEAF: usize = 96;

/// Fewer changes than this are not worth another thread.
const LEAST_SHARE: usize = 2048;

#[derive(Clone)]
pub(crate) enum Trie<V> {
    /// By scrambled key, rising.
    Leaf(Arc<[(u64, V)]>),
    Branch(Arc<[Self]>),
}

impl<V> Default for Trie<V> {
    fn default() -> Self {
        Self::Leaf(Arc::default())
    }
}

impl<V: Clone + Send + Sync> Trie<V> {
    pub fn get(&self, key: u64) -> Option<&V> {
        let key = scramble(key);
        let mut node = self;
        let mut depth = 0;
        loop {
            match node {
                Self::Branch(children) => node = &children[digit(key, depth)],
                Self::Leaf(pairs) => {
                    return pairs.binary_search_by_key(&key, |pair| pair.0).ok().map(|at| &pairs[at].1);
                }
            }
            depth += 1;
        }
    }

    pub fn get_all(&self, keys: &[u64]) -> Vec<Option<V>> {
        keys.par_iter().with_min_len(LEAST_SHARE).map(|&key| self.get(key).cloned()).collect()
    }

    /// Each of `changes` has a key of its own, with its new value or `None`.
    pub fn with(&self, mut changes: Vec<(u64, Option<V>)>) -> Self {
        if changes.len() < LEAST_SHARE {
            changes.iter_mut().for_each(|change| change.0 = scramble(change.0));
            changes.sort_unstable_by_key(|change| change.0);
        } else {
            changes.par_iter_mut().for_each(|change| change.0 = scramble(change.0));
            changes.par_sort_unstable_by_key(|change| change.0);
        }
        self.changed(&changes, 0)
    }

    fn changed(&self, changes: &[(u64, Option<V>)], depth: u32) -> Self {
        let pairs = match self {
            _ if changes.is_empty() => return self.clone(),
            Self::Branch(children) => return Self::branch(changes, depth, |at| children[at].clone()),
            Self::Leaf(pairs) if pairs.is_empty() && changes.len() > LEAF => {
                return Self::branch(changes, depth, |_| Self::default());
            }
            Self::Leaf(pairs) => pairs,
        };
        let mut merged = Vec::with_capacity(pairs.len() + changes.len());
        let mut old = pairs.iter().peekable();
        for (key, value) in changes {
            merged.extend(std::iter::from_fn(|| old.next_if(|pair| pair.0 < *key)).cloned());
            old.next_if(|pair| pair.0 == *key);
            merged.extend(value.clone().map(|value| (*key, value)));
        }
        merged.extend(old.cloned());
        if merged.len() <= LEAF {
            return Self::Leaf(merged.into());
        }
        let all = Vec::from_iter(merged.into_iter().map(|(key, value)| (key, Some(value))));
        Self::default().changed(&all, depth)
    }

    fn branch(changes: &[(u64, Option<V>)], depth: u32, old: impl Fn(usize) -> Self + Sync) -> Self {
        let start = |at: usize| changes.partition_point(|change| digit(change.0, depth) < at);
        let child = |at: usize| old(at).changed(&changes[start(at)..start(at + 1)], depth + 1);
        Self::Branch(match changes.len() {
            ..LEAST_SHARE => (0..FANOUT).map(child).collect(),
            _ => (0..FANOUT).into_par_iter().map(child).collect::<Vec<_>>().into(),
        })
    }
}

fn digit(key: u64, depth: u32) -> usize {
    (key << (depth * FANOUT_BITS) >> (u64::BITS - FANOUT_BITS)) as usize
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_newest_change_wins_and_clones_stay_as_they_were() {
        let mut random = fastrand::Rng::with_seed(5);
        let values = |trie: &Trie<u32>| Vec::from_iter((0..6000).map(|key| trie.get(key).copied()));
        let mut model = vec![None; 6000];
        let mut trie = Trie::default();
        for write in 0..60 {
            let earlier = (trie.clone(), model.clone());
            let first = random.u64(..3000);
            let keys = first..first + [1, 40, 3000][write as usize % 3];
            let value = (random.u8(..4) > 0).then_some(write);
            keys.clone().for_each(|key| model[key as usize] = value);
            trie = trie.with(keys.map(|key| (key, value)).collect());
            assert!(values(&trie) == model && values(&earlier.0) == earlier.1);
        }
    }
}

//! The strings that an index's attributes hold, each under a code of 64 bits.
//!
//! A code is a hash with a secret key, so it needs no table of its own, and nobody can aim at another string's.
//! Even so, a string is always compared with the one under its code.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use crate::types::{Error, Result};
use crate::util::Trie;

#[derive(Clone, Default)]
pub(crate) struct Dictionary {
    hasher: RandomState,
    /// Each with the number of times that slots hold it.
    words: Trie<(Arc<str>, usize)>,
}

impl Dictionary {
    /// Unless no slot holds `text`.
    pub fn code_of(&self, text: &str) -> Option<u64> {
        let code = self.hasher.hash_one(text);
        self.words.get(code).filter(|(word, _)| &**word == text).map(|_| code)
    }

    pub fn text_of(&self, code: u64) -> &str {
        self.words.get(code).map_or("", |(word, _)| word)
    }

    /// Counts that many more `uses` of each of the distinct `words`, and gives their codes.
    pub fn add(&mut self, words: &[Arc<str>], uses: &[usize]) -> Result<Vec<u64>> {
        let codes = Vec::from_iter(words.iter().map(|word| self.hasher.hash_one(&**word)));
        let counted = |((&code, word), &more): ((&u64, &Arc<str>), &usize)| {
            let (kept, earlier) = self.words.get(code).map_or((word, 0), |(kept, uses)| (kept, *uses));
            (code, (earlier + more > 0).then(|| (kept.clone(), earlier + more)))
        };
        self.words = self.words.with(codes.iter().zip(words).zip(uses).map(counted).collect());
        match words.iter().zip(uses).find(|&(word, &uses)| uses > 0 && self.code_of(word).is_none()) {
            Some((word, _)) => Err(Error::invalid(format!("{word:?} has the hash of another string"))),
            None => Ok(codes),
        }
    }

    /// Counts one use fewer for each of `codes`, and forgets the strings that have none left.
    pub fn release(&mut self, mut codes: Vec<u64>) {
        codes.sort_unstable();
        let counted = |run: &[u64]| {
            let left = self.words.get(run[0]).filter(|(_, uses)| *uses > run.len());
            (run[0], left.map(|(word, uses)| (word.clone(), uses - run.len())))
        };
        self.words = self.words.with(codes.chunk_by(u64::eq).map(counted).collect());
    }
}

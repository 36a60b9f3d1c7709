//! A predicate in the terms of one index: tests of the keys in its columns. `kernels/storage/filter.cuh` runs the same.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::key_set::KeySet;
use super::predicate::{ALLOW, Branch, Condition, DENY, Predicate};
use crate::graph::Catalog;
use crate::rows::Columns;
use crate::types::attributes::{float_key, integer_key};
use crate::types::{AttributeType, AttributeValue, Error, MAX_CONDITIONS, Result};

/// What a test reads of a slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Id,
    Key(usize),
    /// The test holds if it does for any tag.
    Tags(usize),
}

#[derive(Clone)]
pub(crate) enum Keys {
    Between(RangeInclusive<u64>),
    Among(Arc<KeySet>),
}

const NO_KEYS: RangeInclusive<u64> = RangeInclusive::new(1, 0);

#[derive(Clone)]
pub(crate) struct Program(pub Vec<Branch<(Subject, Keys)>>);

impl Program {
    pub fn new(predicate: &Predicate, columns: &Columns) -> Result<Self> {
        if predicate.0.is_empty() {
            return Err(Error::invalid(format!(
                "the filter has more than {MAX_CONDITIONS} conditions: name many values in one, with is_in"
            )));
        }
        let branch = |branch: &Branch<Arc<Condition>>| {
            Ok(Branch { test: test(&branch.test, columns)?, next: branch.next })
        };
        predicate.0.iter().map(branch).collect::<Result<_>>().map(Self)
    }

    /// `slot` is not vacant.
    #[inline]
    pub fn allows(&self, catalog: &Catalog, slot: u32) -> bool {
        let mut at = 0;
        while let Some(Branch { test: (subject, keys), next }) = self.0.get(at as usize) {
            let is_among = |key: u64| match keys {
                Keys::Between(range) => range.contains(&key),
                Keys::Among(set) => set.has(key),
            };
            at = next[usize::from(match *subject {
                Subject::Id => is_among(catalog.ids.get(slot)),
                Subject::Key(column) => is_among(catalog.columns.list[column].keys.get(slot)),
                Subject::Tags(column) => {
                    catalog.columns.list[column].tags(slot).iter().copied().any(is_among)
                }
            })];
        }
        at == ALLOW
    }

    /// The sets of ids that every allowed row is in, if `within`, or else is outside. It may miss some.
    pub fn id_sets(&self, within: bool) -> impl Iterator<Item = &Arc<KeySet>> {
        // Each of these is tried for every row that is allowed.
        let certain = self.0.iter().take_while(|branch| branch.next.contains(&DENY));
        let mut next = 0;
        certain.zip(0..).filter_map(move |(branch, at)| {
            (at == next).then(|| next = branch.next[usize::from(branch.next[0] == DENY)])?;
            match &branch.test {
                (Subject::Id, Keys::Among(ids)) if branch.next[usize::from(!within)] == DENY => Some(ids),
                _ => None,
            }
        })
    }

    /// Whether it depends on which strings the index has.
    pub fn reads_text(&self, columns: &Columns) -> bool {
        self.0.iter().any(|branch| match branch.test.0 {
            Subject::Id => false,
            Subject::Key(column) | Subject::Tags(column) => columns.list[column].kind.is_text(),
        })
    }

    fn terms(&self) -> impl Iterator<Item = (Subject, [u32; 2], [u64; 2], &[u64])> {
        self.0.iter().map(|Branch { test: (subject, keys), next }| match keys {
            Keys::Between(range) => (*subject, *next, [*range.start(), *range.end()], &[][..]),
            Keys::Among(set) => (*subject, *next, [1, 0], &set.keys[..]),
        })
    }
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |(a, b): ((_, _, _, &[u64]), (_, _, _, &[u64]))| {
            (a.0, a.1, a.2) == (b.0, b.1, b.2) && (std::ptr::eq(a.3, b.3) || a.3 == b.3)
        };
        self.0.len() == other.0.len() && self.terms().zip(other.terms()).all(is_same)
    }
}

impl Eq for Program {}

impl Hash for Program {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for (subject, _, range, keys) in self.terms() {
            (subject, range, keys.len(), keys.first(), keys.get(keys.len() / 2)).hash(hasher);
        }
    }
}

fn test(condition: &Condition, columns: &Columns) -> Result<(Subject, Keys)> {
    let name = match condition {
        Condition::IdIn(ids) => return Ok((Subject::Id, Keys::Among(ids.clone()))),
        Condition::Compares { name, .. } | Condition::In { name, .. } | Condition::Contains { name, .. } => {
            name
        }
    };
    let column = columns.find(name)?;
    let kind = columns.list[column].kind;
    let refusal = |reason: &str| Error::invalid(format!("attribute {name:?} holds {kind}, {reason}"));
    // The first key that is not below a value, and the first that is above it.
    let bounds = |value: &AttributeValue| -> Result<[i128; 2]> {
        let around = |key: u64| [i128::from(key), i128::from(key) + 1];
        let whole = |x: f64| (x as i128).clamp(-1 << 100, 1 << 100) + i128::from(integer_key(0));
        Ok(match (kind, value) {
            (_, AttributeValue::Float(x)) if x.is_nan() => {
                return Err(refusal("and cannot be compared with NaN"));
            }
            (AttributeType::Integer, &AttributeValue::Integer(x)) => around(integer_key(x)),
            (AttributeType::Integer, &AttributeValue::Float(x)) => [whole(x.ceil()), whole(x.floor()) + 1],
            (AttributeType::Float, &AttributeValue::Integer(x)) => around(float_key(x as f64)),
            (AttributeType::Float, &AttributeValue::Float(x)) => around(float_key(x)),
            (AttributeType::String | AttributeType::Tags, AttributeValue::String(text)) => {
                columns.dictionary.code_of(text).map_or([0; 2], around)
            }
            _ => return Err(refusal(&format!("and cannot be compared with {value}"))),
        })
    };
    let between = |[start, end]: [i128; 2]| {
        let [start, end] = [start, end].map(|bound| bound.clamp(0, 1 << u64::BITS));
        Keys::Between(if start < end { start as u64..=(end - 1) as u64 } else { NO_KEYS })
    };
    let keys = match condition {
        Condition::Contains { tag, .. } if kind == AttributeType::Tags => {
            return Ok((Subject::Tags(column), between(bounds(tag)?)));
        }
        Condition::Contains { .. } => return Err(refusal("but contains is for tags")),
        _ if kind == AttributeType::Tags => return Err(refusal("which are tested by contains")),
        Condition::Compares { side: Ordering::Equal, value, .. } => between(bounds(value)?),
        Condition::Compares { .. } if kind == AttributeType::String => {
            return Err(refusal("which have no order"));
        }
        &Condition::Compares { side: Ordering::Less, or_equal, ref value, .. } => {
            between([0, bounds(value)?[usize::from(or_equal)]])
        }
        &Condition::Compares { or_equal, ref value, .. } => {
            between([bounds(value)?[usize::from(!or_equal)], i128::MAX])
        }
        Condition::In { values, .. } => {
            let key = |[start, end]: [i128; 2]| u64::try_from(start).ok().filter(|_| start < end);
            let keys = values.iter().filter_map(|value| bounds(value).map(key).transpose());
            Keys::Among(KeySet::new(keys.collect::<Result<_>>()?).into())
        }
        Condition::IdIn(_) => unreachable!("it names no column"),
    };
    Ok((Subject::Key(column), keys))
}

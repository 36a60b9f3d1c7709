//! A filter as its caller wrote it, as a branching program: each condition names the one to try next, by whether it
//! holds. So a predicate of any depth is flat, and is run with no stack.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use super::key_set::KeySet;
use crate::types::{AttributeValue, MAX_CONDITIONS};

/// In place of a next condition.
pub(crate) const ALLOW: u32 = u32::MAX;
pub(crate) const DENY: u32 = u32::MAX - 1;

pub(crate) enum Condition {
    IdIn(Arc<KeySet>),
    /// The attribute is on that side of the value, or `or_equal` to it.
    Compares {
        name: Arc<str>,
        side: Ordering,
        or_equal: bool,
        value: AttributeValue,
    },
    In {
        name: Arc<str>,
        values: Vec<AttributeValue>,
    },
    Contains {
        name: Arc<str>,
        tag: AttributeValue,
    },
}

#[derive(Clone)]
pub(crate) struct Branch<T> {
    pub test: T,
    /// If it fails, and if it holds. Each is a later branch, or a verdict.
    pub next: [u32; 2],
}

/// With no branches, it is past the limit.
#[derive(Clone)]
pub(crate) struct Predicate(pub Vec<Branch<Arc<Condition>>>);

impl Predicate {
    pub fn of(condition: Condition) -> Self {
        Self(vec![Branch { test: condition.into(), next: [DENY, ALLOW] }])
    }

    pub fn negated(&self) -> Self {
        self.rerouted(|next| match next {
            ALLOW => DENY,
            DENY => ALLOW,
            later => later,
        })
    }

    /// Where this one would end with `verdict`, `other` decides: it is "and" for [`ALLOW`], and "or" for [`DENY`].
    pub fn followed_by(&self, other: &Self, verdict: u32) -> Self {
        let start = self.0.len() as u32;
        if self.0.is_empty() || other.0.is_empty() || self.0.len() + other.0.len() > MAX_CONDITIONS {
            return Self(Vec::new());
        }
        let mut joined = self.rerouted(|next| if next == verdict { start } else { next });
        joined.0.extend(other.rerouted(|next| if next < DENY { start + next } else { next }).0);
        joined
    }

    fn rerouted(&self, route: impl Fn(u32) -> u32) -> Self {
        Self(
            self.0
                .iter()
                .map(|branch| Branch { test: branch.test.clone(), next: branch.next.map(&route) })
                .collect(),
        )
    }
}

impl fmt::Debug for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [Branch { test, next }] = &self.0[..] else {
            return write!(f, "{} conditions", self.0.len());
        };
        let not = if next[1] == ALLOW { "" } else { "not " };
        match &**test {
            Condition::IdIn(ids) => {
                write!(f, "{} {} ids", if not.is_empty() { "allow" } else { "deny" }, ids.len())
            }
            Condition::Compares { name, side, or_equal, value } => {
                let sign = ["<", "=", ">"][(*side as isize + 1) as usize];
                write!(f, "{not}{name} {sign}{} {value}", if *or_equal { "=" } else { "" })
            }
            Condition::In { name, values } => write!(f, "{not}{name} in {} values", values.len()),
            Condition::Contains { name, tag } => write!(f, "{not}{name} contains {tag}"),
        }
    }
}

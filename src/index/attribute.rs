//! Filters on the attributes of rows.

use std::cmp::Ordering;
use std::sync::Arc;

use super::filter::Filter;
use crate::search::{Condition, Predicate};
use crate::types::AttributeValue;

/// Names an attribute, to make a [`Filter`] of. A search fails if its index has no such attribute, or one of a type
/// that the test does not suit. Integers and floats compare with each other.
///
/// ```
/// use warpwalk::{Attributes, BuildOptions, Index, SearchOptions, Vectors, col};
///
/// let rows = Vectors::new(&[0.0f32, 1.0, 2.0], 1)?;
/// let attributes = Attributes::new().strings("tenant", ["acme", "zenith", "acme"]).integers("time", [5, 150, 200]);
/// let index = Index::build_with_attributes(None, rows, &attributes, &BuildOptions::default())?;
///
/// let recent = col("tenant").eq("acme") & col("time").ge(100);
/// let found = index.search(Vectors::new(&[0.0f32], 1)?, &SearchOptions::new(3).filter(&recent))?;
/// assert_eq!(found.ids(0), [2]);
/// # Ok::<(), warpwalk::Error>(())
/// ```
pub fn col(name: &str) -> Column {
    Column(name.into())
}

/// An attribute, as [`col`] names it.
#[derive(Clone, Debug)]
pub struct Column(Arc<str>);

impl Column {
    /// The rows whose number or string is `value`.
    pub fn eq(&self, value: impl Into<AttributeValue>) -> Filter {
        self.compares(Ordering::Equal, true, value.into())
    }

    /// The other rows.
    pub fn ne(&self, value: impl Into<AttributeValue>) -> Filter {
        !self.eq(value)
    }

    /// The rows whose number is less than `value`.
    pub fn lt(&self, value: impl Into<AttributeValue>) -> Filter {
        self.compares(Ordering::Less, false, value.into())
    }

    /// The rows whose number is at most `value`.
    pub fn le(&self, value: impl Into<AttributeValue>) -> Filter {
        self.compares(Ordering::Less, true, value.into())
    }

    /// The rows whose number is greater than `value`.
    pub fn gt(&self, value: impl Into<AttributeValue>) -> Filter {
        self.compares(Ordering::Greater, false, value.into())
    }

    /// The rows whose number is at least `value`.
    pub fn ge(&self, value: impl Into<AttributeValue>) -> Filter {
        self.compares(Ordering::Greater, true, value.into())
    }

    /// The rows whose number or string is one of `values`.
    pub fn is_in(&self, values: impl IntoIterator<Item = impl Into<AttributeValue>>) -> Filter {
        let values = values.into_iter().map(Into::into).collect();
        Filter::new(Predicate::of(Condition::In { name: self.0.clone(), values }))
    }

    /// The rows that have `tag` among their tags.
    pub fn contains(&self, tag: impl Into<AttributeValue>) -> Filter {
        Filter::new(Predicate::of(Condition::Contains { name: self.0.clone(), tag: tag.into() }))
    }

    fn compares(&self, side: Ordering, or_equal: bool, value: AttributeValue) -> Filter {
        Filter::new(Predicate::of(Condition::Compares { name: self.0.clone(), side, or_equal, value }))
    }
}

//! The attributes of the model's rows, and filters beside plain functions that say the same.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fastrand::Rng;
use warpwalk::{AttributeValue, Attributes, Filter, col};

/// A small number for each of four columns, one of every type.
#[derive(Clone, Copy)]
pub struct Labels([u8; 4]);

impl Labels {
    pub const ALL: [bool; 4] = [true; 4];

    pub fn draw(random: &mut Rng) -> Self {
        // Some tenants are so rare that their names come and go.
        let tenants = [3, 3, 200][random.usize(..3)];
        Self([random.u8(..40), random.u8(..40), random.u8(..tenants), random.u8(..16)])
    }

    /// With those of `old` in the columns that are not `given`.
    pub fn over(self, old: Option<Self>, given: [bool; 4]) -> Self {
        Self(std::array::from_fn(|at| if given[at] { self } else { old.unwrap() }.0[at]))
    }

    fn time(self) -> i64 {
        i64::from(self.0[0]) - 20
    }

    fn score(self) -> f64 {
        f64::from(self.0[1]) / 2.0 - 10.0
    }

    fn tenant(self) -> String {
        "é".repeat(self.0[2].into())
    }

    fn tags(self) -> Vec<String> {
        (0..4).filter(|bit| self.0[3] >> bit & 1 != 0).map(|bit| "é".repeat(bit)).collect()
    }

    pub fn attributes(rows: &[Self], given: [bool; 4]) -> Attributes {
        let each = || rows.iter().copied();
        (0..4).filter(|&at| given[at]).fold(Attributes::new(), |attributes, at| match at {
            0 => attributes.integers("time", each().map(Self::time)),
            1 => attributes.floats("score", each().map(Self::score)),
            2 => attributes.strings("tenant", each().map(Self::tenant)),
            _ => attributes.tags("tags", each().map(Self::tags)),
        })
    }

    pub fn values(self) -> BTreeMap<String, AttributeValue> {
        let values = [
            self.time().into(),
            self.score().into(),
            self.tenant().into(),
            AttributeValue::Tags(self.tags()),
        ];
        ["time", "score", "tenant", "tags"].map(String::from).into_iter().zip(values).collect()
    }
}

#[derive(Clone)]
pub struct Rule {
    pub filter: Filter,
    pub allows: Rc<dyn Fn(u64, Labels) -> bool>,
}

impl Rule {
    fn new(filter: Filter, allows: impl Fn(u64, Labels) -> bool + 'static) -> Self {
        Self { filter, allows: Rc::new(allows) }
    }

    pub fn allow(ids: BTreeSet<u64>) -> Self {
        Self::new(Filter::allow(ids.clone()), move |id, _| ids.contains(&id))
    }

    pub fn deny(ids: BTreeSet<u64>) -> Self {
        Self::new(Filter::deny(ids.clone()), move |id, _| !ids.contains(&id))
    }

    /// A new test, alone or joined with one of `others`.
    pub fn draw(others: &[Self], random: &mut Rng) -> Self {
        let Self { filter, allows } = Self::test(random);
        let other = others[random.usize(..others.len())].clone();
        match random.u8(..5) {
            0 => Self::new(filter & other.filter, move |id, row| allows(id, row) && (other.allows)(id, row)),
            1 => Self::new(other.filter & filter, move |id, row| allows(id, row) && (other.allows)(id, row)),
            2 => Self::new(other.filter | filter, move |id, row| allows(id, row) || (other.allows)(id, row)),
            3 => Self::new(!(filter | other.filter), move |id, row| {
                !(allows(id, row) || (other.allows)(id, row))
            }),
            _ => Self { filter, allows },
        }
    }

    fn test(random: &mut Rng) -> Self {
        let [a, b] = [(); 2].map(|()| Labels::draw(random));
        let (time, score, tenant) = (col("time"), col("score"), col("tenant"));
        let tag = "é".repeat(random.usize(..5));
        match random.u8(..10) {
            0 => Self::new(time.lt(a.time()), move |_, row| row.time() < a.time()),
            1 => Self::new(time.ge(a.score()), move |_, row| row.time() as f64 >= a.score()),
            2 => Self::new(time.eq(a.score()), move |_, row| row.time() as f64 == a.score()),
            3 => Self::new(score.le(a.score()), move |_, row| row.score() <= a.score()),
            4 => Self::new(score.gt(a.time()), move |_, row| row.score() > a.time() as f64),
            5 => Self::new(time.is_in([a.time(), b.time()]), move |_, row| {
                [a.time(), b.time()].contains(&row.time())
            }),
            6 => Self::new(tenant.eq(a.tenant()), move |_, row| row.tenant() == a.tenant()),
            7 => Self::new(tenant.ne(a.tenant()), move |_, row| row.tenant() != a.tenant()),
            8 => Self::new(tenant.is_in([a.tenant(), b.tenant()]), move |_, row| {
                [a.0[2], b.0[2]].contains(&row.0[2])
            }),
            _ => Self::new(col("tags").contains(tag.clone()), move |_, row| row.tags().contains(&tag)),
        }
    }
}

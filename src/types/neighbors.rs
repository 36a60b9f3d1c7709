//! The answer to a batch of queries.

use std::ops::Range;

use super::device::Backend;
use super::error::Result;
use super::plan::Plan;
use super::room::{BOOKKEEPING, check_room, reserve};

const ANSWERS: &str = "the answers";

/// Each query's hits, nearest first. A query may have fewer than `k`: no hit is made up.
#[derive(Clone, Debug)]
pub struct Neighbors {
    /// Room for `width` hits a query, of which the first `counts[query]` are filled.
    pub(crate) ids: Vec<u64>,
    pub(crate) distances: Vec<f32>,
    pub(crate) counts: Vec<u32>,
    /// For each query, whether a scan answered it.
    pub(crate) scanned: Vec<bool>,
    pub(crate) width: usize,
    pub(crate) backend: Backend,
    pub(crate) plan: Plan,
    /// Empty, unless the lists differ so much in length that each has just the room that it needs.
    pub(crate) spans: Vec<Span>,
}

/// How much room the lists were given plays no part.
impl PartialEq for Neighbors {
    fn eq(&self, other: &Self) -> bool {
        let is_alike = |query: usize| {
            self.pairs(query).eq(other.pairs(query)) && self.is_cut_short(query) == other.is_cut_short(query)
        };
        (self.backend, self.plan, &self.scanned) == (other.backend, other.plan, &other.scanned)
            && (0..self.num_queries()).all(is_alike)
    }
}

/// Where a list of the ragged form starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span {
    first: usize,
    cut_short: bool,
}

pub(crate) struct Answers<'a> {
    pub ids: &'a mut [u64],
    pub distances: &'a mut [f32],
    pub counts: &'a mut [u32],
}

impl Neighbors {
    pub(crate) const HIT_BYTES: usize = size_of::<u64>() + size_of::<f32>();

    /// Room for `width` hits for each of `queries`, with none filled.
    pub(crate) fn unfilled(queries: usize, width: usize, backend: Backend, plan: Plan) -> Result<Self> {
        let places = queries.saturating_mul(width);
        let mut ids = Vec::new();
        let mut distances = Vec::new();
        // Both first, since filling one takes time, and the other may not fit.
        reserve(&mut ids, places, ANSWERS)?;
        reserve(&mut distances, places, ANSWERS)?;
        check_room(&[queries * BOOKKEEPING], ANSWERS)?;
        ids.resize(places, u64::MAX);
        distances.resize(places, f32::INFINITY);
        let scanned = vec![plan == Plan::Exact; queries];
        Ok(Self {
            ids,
            distances,
            counts: vec![0; queries],
            scanned,
            width,
            backend,
            plan,
            spans: Vec::new(),
        })
    }

    /// The ragged form, with no hits yet. Only [`push`](Self::push) fills it.
    pub(crate) fn ragged(queries: usize, backend: Backend) -> Result<Self> {
        let unfilled = Self::unfilled(queries, 0, backend, Plan::Exact)?;
        Ok(Self { spans: vec![Span::default(); queries], ..unfilled })
    }

    /// Takes the first `count` hits of list `from` in `found` as the answer to `query`.
    pub(crate) fn push(
        &mut self,
        query: usize,
        found: &Self,
        from: usize,
        count: usize,
        cut_short: bool,
    ) -> Result<()> {
        reserve(&mut self.ids, count, ANSWERS)?;
        reserve(&mut self.distances, count, ANSWERS)?;
        self.spans[query] = Span { first: self.ids.len(), cut_short };
        self.counts[query] = count as u32;
        self.scanned[query] = found.scanned[from];
        self.ids.extend(&found.ids(from)[..count]);
        self.distances.extend(&found.distances(from)[..count]);
        if found.plan == Plan::Graph {
            self.plan = Plan::Graph;
        }
        Ok(())
    }

    /// Takes as many of `hits` as there is room for as the answer to `query`.
    pub(crate) fn fill(&mut self, query: usize, hits: impl Iterator<Item = (u64, f32)>, scanned: bool) {
        let mut count = 0;
        for (at, hit) in (query * self.width..).zip(hits).take(self.width) {
            (self.ids[at], self.distances[at]) = hit;
            count += 1;
        }
        self.counts[query] = count;
        self.scanned[query] = scanned;
    }

    /// One query's ids, each with its distance.
    pub(crate) fn pairs(&self, query: usize) -> impl Iterator<Item = (u64, f32)> {
        self.hits(query).map(|at| (self.ids[at], self.distances[at]))
    }

    /// The room for some of the queries' answers.
    pub(crate) fn answers(&mut self, queries: Range<usize>) -> Answers<'_> {
        let hits = queries.start * self.width..queries.end * self.width;
        let ids = &mut self.ids[hits.clone()];
        let distances = &mut self.distances[hits];
        Answers { ids, distances, counts: &mut self.counts[queries] }
    }

    /// Makes room for a few more, to that many `queries` in all, which will walk.
    pub(crate) fn grow(&mut self, queries: usize) {
        self.ids.resize(queries * self.width, u64::MAX);
        self.distances.resize(queries * self.width, f32::INFINITY);
        self.counts.resize(queries, 0);
        self.scanned.resize(queries, false);
    }

    /// A copy of the answers to a few `queries`. It is not of the ragged form.
    pub(crate) fn part(&self, queries: Range<usize>) -> Self {
        let hits = queries.start * self.width..queries.end * self.width;
        Self {
            ids: self.ids[hits.clone()].to_vec(),
            distances: self.distances[hits].to_vec(),
            counts: self.counts[queries.clone()].to_vec(),
            scanned: self.scanned[queries].to_vec(),
            spans: Vec::new(),
            ..*self
        }
    }

    /// Takes `found`, which is no wider, as the answers to `queries`.
    pub(crate) fn scatter(&mut self, queries: &[usize], found: &Self) {
        queries
            .iter()
            .enumerate()
            .for_each(|(from, &to)| self.fill(to, found.pairs(from), found.scanned[from]));
    }

    /// The answers to `count` queries, from `parts` that each name those that they are for.
    pub(crate) fn joined<'a>(
        count: usize,
        backend: Backend,
        parts: impl Iterator<Item = (&'a [usize], &'a Self)> + Clone,
    ) -> Result<Self> {
        let width = parts.clone().map(|(_, part)| part.width).max().unwrap_or(0);
        let plan =
            if parts.clone().any(|(_, part)| part.plan == Plan::Graph) { Plan::Graph } else { Plan::Exact };
        let mut all = Self::unfilled(count, width, backend, plan)?;
        parts.for_each(|(queries, part)| all.scatter(queries, part));
        Ok(all)
    }

    /// The number of queries answered.
    pub fn num_queries(&self) -> usize {
        self.counts.len()
    }

    /// The ids of one query's hits. Panics if there is no such query.
    pub fn ids(&self, query: usize) -> &[u64] {
        &self.ids[self.hits(query)]
    }

    /// The distances of those hits, computed from the stored rows. Panics if there is no such query.
    pub fn distances(&self, query: usize) -> &[f32] {
        &self.distances[self.hits(query)]
    }

    /// Whether more rows than `k` lay within the radius of a [`search_radius`](crate::Index::search_radius),
    /// so that the query has only the nearest `k`. False for other searches. Panics if there is no such query.
    pub fn is_cut_short(&self, query: usize) -> bool {
        assert!(query < self.num_queries(), "there is no query {query}");
        self.spans.get(query).is_some_and(|span| span.cut_short)
    }

    /// The back end that answered.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// How the hits were found.
    pub fn plan(&self) -> Plan {
        self.plan
    }

    /// How many of the queries a scan answered: all under [`Plan::Exact`], and otherwise those that the graph
    /// could not serve. A scan costs far more than a walk.
    pub fn scanned(&self) -> usize {
        self.scanned.iter().filter(|&&scanned| scanned).count()
    }

    fn hits(&self, query: usize) -> Range<usize> {
        if let Some(span) = self.spans.get(query) {
            return span.first..span.first + self.counts[query] as usize;
        }
        let first = query * self.width;
        // A faulty GPU may give any count, and `doctor` must live to say so.
        first..first + self.width.min(self.counts[query] as usize)
    }
}

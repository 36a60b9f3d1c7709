//! The two ways to search.

use std::fmt;

/// How a search finds its hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Plan {
    /// A walk over the graph: fast, and may miss a neighbour. A query that it cannot serve is scanned.
    Graph,
    /// A scan of every row: misses none.
    Exact,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Graph => "graph",
            Self::Exact => "exact",
        })
    }
}

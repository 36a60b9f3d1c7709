//! A search's results, as every format takes them.

use warpwalk::Neighbors;

pub struct Answers<'a> {
    pub found: &'a Neighbors,
    /// What each query is called: its id, or else its row number.
    pub queries: &'a [u64],
    /// Whether an answer may be cut short, so that each must say.
    pub by_radius: bool,
}

pub struct Hit {
    pub query: u64,
    pub rank: u32,
    pub id: u64,
    pub distance: f32,
    pub cut_short: bool,
}

impl Answers<'_> {
    pub fn hits(&self) -> impl Iterator<Item = Hit> {
        self.queries.iter().enumerate().flat_map(|(at, &query)| {
            let cut_short = self.found.is_cut_short(at);
            let hits = (1..).zip(self.found.ids(at).iter().zip(self.found.distances(at)));
            hits.map(move |(rank, (&id, &distance))| Hit { query, rank, id, distance, cut_short })
        })
    }
}

//! Gives entries to what a walk from the evenly spread ones misses: clusters that lie apart, and long rows.

use super::self_search::Scope;
use crate::cuda::kernels::{RowNote, Shuffle};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::DeviceIndex;
use crate::distance::Geometry;
use crate::graph::{EdgeLists, MAX_ENTRIES, filled, islands, spread_count};
use crate::search::{Effort, Request};
use crate::types::{Metric, Plan, Result, Stage};

/// Shorter than a default search, so that what this walk finds, a search finds too.
const SHORT_WALK: Request = Request { k: 4, effort: Effort::Fixed(0.6), plan: Some(Plan::Graph) };
const NEAREST: Request = Request::exact(1);

/// This many missed rows with neighbours in common are an island.
const ISLAND: usize = 3;

/// Clusters lie far apart if walks end this many times the usual distance between neighbours from their rows,
const FAR: f32 = 16.0;
/// or if the entries are this many times as far.
const VERY_FAR: f32 = 512.0;

/// Far rows that are grouped into clusters at one time, each by its nearest few among them.
const FAR_SAMPLE: usize = 8192;
const IN_SAMPLE: Request = Request { k: 8, ..NEAREST };

/// Every search measures every entry, so long rows get only this many: in one build or write, and in all.
const LONG_ENTRIES_AT_ONCE: usize = 128;
const MOST_LONG_ENTRIES: usize = 2048;

/// A row that a walk missed, and the slots where that walk ended.
pub(crate) struct Missed {
    pub slot: u32,
    pub ends: Vec<u32>,
    distance: f32,
}

impl DeviceIndex {
    /// Under the inner product, a row far longer than the rest answers queries from all sides, but gets
    /// edges only from its own. So the longest of `slots`, which have these `notes`, become entries.
    pub fn enter_long_rows(
        &mut self,
        stream: &BuildStream,
        notes: &[RowNote],
        slots: impl Iterator<Item = u32>,
    ) -> Result<()> {
        if self.metric != Metric::InnerProduct {
            return Ok(());
        }
        let lengths = notes.iter().map(|note| note.length).zip(slots);
        let mut long = Vec::from_iter(lengths.filter(|&(length, _)| f64::from(length) > self.frame.long));
        long.sort_by(|a, b| b.0.total_cmp(&a.0));
        long.truncate(MOST_LONG_ENTRIES.saturating_sub(self.entries.len()).min(LONG_ENTRIES_AT_ONCE));
        self.add_entries(stream, long.into_iter().map(|(_, slot)| slot).collect())
    }

    /// Gives the added `slots` about their share of the entries. They may be of a new kind, to which few edges lead.
    pub fn enter_added_rows(&mut self, stream: &BuildStream, slots: &[u32]) -> Result<()> {
        let spread = spread_count(self.catalog.live());
        let drawn = sampled(slots.iter().copied(), self.catalog.live() / spread);
        // Every search measures every entry, so growth at most doubles them.
        self.enter_groups(stream, drawn.take((2 * spread).saturating_sub(self.entries.len())).collect())
            .map(drop)
    }

    /// Searches for `suspects`, a sample of the slots `among` or of all, and gives an entry to each island among those
    /// that are missed. Returns the rest of them.
    pub fn enter_islands(
        &mut self,
        stream: &BuildStream,
        among: Option<&[u32]>,
        suspects: &[u32],
        stage: Stage<'_>,
    ) -> Result<Vec<Missed>> {
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let slots_of = |missed: &[Missed]| Vec::from_iter(missed.iter().map(|missed| missed.slot));
        let (mut missed, usual) = self.find_missed(stream, suspects, stage.part(0.0, 0.9))?;
        let stage = stage.part(0.9, 0.9);
        let few = Vec::from_iter(suspects.iter().copied().step_by(suspects.len() / 1024 + 1));
        let to_entry = self.search_own_rows(stream, &few, &NEAREST, Scope::Entries)?.distances;
        let signs = [
            (FAR * usual, missed.iter().map(|missed| missed.distance).collect()),
            (VERY_FAR * usual, to_entry),
        ];
        let shown =
            |(far, distances): &(f32, Vec<f32>)| distances.iter().filter(|&to| to > far).count() >= ISLAND;
        if let Some((far, _)) = signs.into_iter().find(shown).filter(|_| usual > 0.0) {
            let all = among.map_or_else(|| Vec::from_iter(0..self.len() as u32), <[u32]>::to_vec);
            self.enter_far_clusters(stream, all, far, stage)?;
            missed = self.find_missed(stream, &slots_of(&missed), stage)?.0;
        }
        // Islands that have a neighbour in common pass for one, until that one is entered.
        for _ in 0..3 {
            let EdgeLists { slots, edges } = self.edges.read(stream, slots_of(&missed))?;
            let neighbours = |at: usize| filled(&edges[at]).iter().copied();
            if !self.enter_groups(stream, islands(&slots, neighbours, ISLAND))? {
                break;
            }
            missed = self.find_missed(stream, &slots_of(&missed), stage)?.0;
        }
        Ok(missed)
    }

    /// Where clusters lie far apart, the edges between them lead nowhere in particular, and a sample would
    /// pass those that it finds by luck. So every cluster among `apart` that is `far` from all entries gets one.
    fn enter_far_clusters(
        &mut self,
        stream: &BuildStream,
        mut apart: Vec<u32>,
        far: f32,
        stage: Stage<'_>,
    ) -> Result<()> {
        // Each round samples the clusters that the last has left.
        for _ in 0..8 {
            let to_entry = self.search_watched(stream, &apart, &NEAREST, Scope::Entries, stage)?.distances;
            apart =
                apart.into_iter().zip(to_entry).filter(|&(_, to)| to > far).map(|(slot, _)| slot).collect();
            let order = Shuffle::new(apart.len(), 0);
            let drawn = 0..apart.len().min(FAR_SAMPLE).min(self.self_search_room());
            let sample = Vec::from_iter(drawn.map(|at| apart[order.row(at, apart.len()) as usize]));
            let in_sample = self.search_own_rows(stream, &sample, &IN_SAMPLE, Scope::Among(&sample))?;
            let near = |at| in_sample.of(at).filter(|&(_, distance)| distance <= far).map(|(slot, _)| slot);
            if !self.enter_groups(stream, islands(&sample, near, 1))? {
                break;
            }
        }
        Ok(())
    }

    /// Says whether there was a group, and room for its entry.
    fn enter_groups(&mut self, stream: &BuildStream, mut entries: Vec<u32>) -> Result<bool> {
        entries.truncate(MAX_ENTRIES - self.entries.len());
        let any = !entries.is_empty();
        self.add_entries(stream, entries).map(|()| any)
    }

    /// Also gives the median distance from a row that was found to its last hit.
    fn find_missed(
        &self,
        stream: &BuildStream,
        slots: &[u32],
        stage: Stage<'_>,
    ) -> Result<(Vec<Missed>, f32)> {
        let hits = self.search_watched(stream, slots, &SHORT_WALK, Scope::All, stage)?;
        let (found, absent): (Vec<usize>, Vec<usize>) =
            (0..slots.len()).partition(|&at| hits.of(at).any(|(slot, _)| slot == slots[at]));
        let own = self.own_distances(stream, &Vec::from_iter(absent.iter().map(|&at| slots[at])))?;
        // A copy of the row is as good as the row, and so is a larger product.
        let missed = absent.into_iter().zip(own).filter_map(|(at, own)| {
            let distance =
                hits.of(at).next().map(|(_, distance)| distance).filter(|&distance| distance > own)?;
            Some(Missed { slot: slots[at], ends: hits.of(at).map(|(end, _)| end).collect(), distance })
        });
        let mut last: Vec<f32> = found.into_iter().filter_map(|at| Some(hits.of(at).last()?.1)).collect();
        let middle = last.len() / 2;
        let usual =
            if last.is_empty() { 0.0 } else { *last.select_nth_unstable_by(middle, f32::total_cmp).1 };
        Ok((missed.collect(), usual))
    }

    /// Each row's distance from itself, with room for a kernel's rounding.
    fn own_distances(&self, stream: &BuildStream, slots: &[u32]) -> Result<Vec<f32>> {
        let geometry = Geometry::for_search(self.metric);
        let rounding = if self.metric == Metric::Cosine { 1e-12 } else { 0.0 };
        let mut distances = Vec::with_capacity(slots.len());
        for slots in slots.chunks(self.self_search_room()) {
            let rows = self.fetched(stream, slots)?;
            let own =
                (0..slots.len()).map(|at| rows.view().wide_row(at)).map(|row| geometry.distance(&row, &row));
            distances.extend(own.map(|own| (own + 1e-6 * own.abs() + rounding) as f32));
        }
        Ok(distances)
    }
}

/// About one in so many of `slots`. Even steps would miss some sources of rows that come in turn.
pub(crate) fn sampled(slots: impl Iterator<Item = u32>, one_in: usize) -> impl Iterator<Item = u32> {
    slots.filter(move |slot| slot.wrapping_mul(0x9e37_79b9) <= u32::MAX / one_in as u32)
}

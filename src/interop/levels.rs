//! The upper levels of an exported graph. HNSW has one entry, and descends from it greedily, so
//! they must lead to wherever our entries would start a walk.

use rayon::prelude::*;

use super::point::Point;
use crate::graph::{Contents, DEGREE, filled};
use crate::index::Index;
use crate::types::{BuildOptions, Device, Metric, Result, Rows, Vectors};

/// A descent measures every edge that it meets, so a list starts with only its best.
const BUILT_EDGES: usize = DEGREE / 2;

/// Room for those, and for repairs.
pub(crate) const UPPER_DEGREE: usize = 2 * DEGREE;

/// The first slot is on every level.
pub(crate) const ENTRY: u32 = 0;

/// A level has one in this many rows of the level below.
pub(crate) const THINNING: usize = 16;

/// A repair can divert an earlier descent, so they are all tried again.
const ROUNDS: usize = 4;

struct Level {
    /// Rising.
    slots: Vec<u32>,
    lists: Vec<Vec<u32>>,
}

impl Level {
    fn place_of(&self, slot: u32) -> usize {
        self.slots.partition_point(|&other| other < slot)
    }
}

/// The top level first. Each has every slot of the one above.
pub(crate) struct Levels(Vec<Level>);

impl Levels {
    /// Each level's graph is an index of its own. The CPU's builder leaves edges between far clusters.
    pub fn build(contents: &Contents, metric: Metric) -> Result<Self> {
        let rows = contents.rows.view();
        let options = BuildOptions::new(metric).device(Device::Cpu);
        let mut slots: Vec<u32> = (0..rows.len() as u32).step_by(THINNING).collect();
        slots.extend(&contents.graph.entries);
        slots.sort_unstable();
        slots.dedup();
        let mut rising = Vec::new();
        while slots.len() > 1 {
            let above = slots.iter().copied().step_by(THINNING).collect();
            rising.push(link(rows, std::mem::replace(&mut slots, above), &options)?);
        }
        let mut levels = Self(Vec::new());
        for level in rising.into_iter().rev() {
            levels.0.push(level);
            levels.repair_lowest(rows, metric);
        }
        Ok(levels)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The lists of `slot`, from level 1 up.
    pub fn lists_of(&self, slot: u32) -> impl Iterator<Item = &[u32]> {
        self.0
            .iter()
            .rev()
            .map_while(move |level| Some(&level.lists[level.slots.binary_search(&slot).ok()?][..]))
    }

    /// Where a descent towards a row of the lowest level stops short, adds an edge from there to the row.
    fn repair_lowest(&mut self, rows: Vectors<'_>, metric: Metric) {
        let lowest = self.0.len() - 1;
        for _ in 0..ROUNDS {
            let slots = self.0[lowest].slots.par_iter().copied();
            let missed: Vec<u32> =
                slots.filter(|&slot| self.stops_short(rows, metric, slot).is_some()).collect();
            for slot in missed {
                // An edge added for a neighbour may serve this row too.
                let Some(end) = self.stops_short(rows, metric, slot) else { continue };
                let place = self.0[lowest].place_of(end);
                let list = &mut self.0[lowest].lists[place];
                if list.len() < UPPER_DEGREE {
                    list.push(slot);
                }
            }
        }
    }

    /// Where a descent towards `slot` ends, if that is farther off than `slot` itself.
    fn stops_short(&self, rows: Vectors<'_>, metric: Metric, slot: u32) -> Option<u32> {
        let query = Point::new(rows, slot, metric);
        let measured = |other: u32| (query.distance(&Point::new(rows, other, metric)), other);
        let mut best = measured(ENTRY);
        for level in &self.0 {
            let nearest_to = |from| {
                let list = level.lists[level.place_of(from)].iter();
                list.map(|&other| measured(other)).min_by(|a, b| a.0.total_cmp(&b.0))
            };
            while let Some(nearer) = nearest_to(best.1).filter(|near| near.0 < best.0) {
                best = nearer;
            }
        }
        (best.0 > query.distance(&query)).then_some(best.1)
    }
}

fn link(rows: Vectors<'_>, slots: Vec<u32>, options: &BuildOptions) -> Result<Level> {
    let chosen: Vec<usize> = slots.iter().map(|&slot| slot as usize).collect();
    // Its ids are places in `slots`.
    let index = Index::build(Rows::gather(rows, &chosen)?.view(), options)?;
    let (ids, edges) = index
        .with_slots(|_, slots| Ok((slots.catalog().ids.span(0..slots.len()).to_vec(), slots.edges()?)))?;
    let mut lists = vec![Vec::new(); slots.len()];
    for (&place, list) in ids.iter().zip(edges.chunks(DEGREE)) {
        lists[place as usize] =
            filled(&list[..BUILT_EDGES]).iter().map(|&to| slots[ids[to as usize] as usize]).collect();
    }
    Ok(Level { slots, lists })
}

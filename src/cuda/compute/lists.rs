//! Some slots' edges, brought to the host to be read or changed.

use rayon::prelude::*;

use super::copy::{gather, scatter};
use super::resident::Resident;
use crate::cuda::Work;
use crate::error::Result;
use crate::graph::{DEGREE, NO_EDGE};

pub(crate) struct Lists {
    /// Rising.
    pub slots: Vec<u32>,
    pub edges: Vec<[u32; DEGREE]>,
}

impl Lists {
    /// `slots` may come in any order, and more than once.
    pub fn download(work: &Work, index: &Resident, mut slots: Vec<u32>) -> Result<Self> {
        slots.par_sort_unstable();
        slots.dedup();
        let mut edges = vec![[NO_EDGE; DEGREE]; slots.len()];
        gather(
            work,
            index.edge_rows(),
            &slots,
            bytemuck::cast_slice_mut(&mut edges),
            size_of::<[u32; DEGREE]>(),
        )?;
        Ok(Self { slots, edges })
    }

    pub(super) fn upload(&self, work: &Work, index: &Resident) -> Result<()> {
        scatter(work, index.edge_rows(), &self.slots, bytemuck::cast_slice(&self.edges))
    }

    /// Gives `from` an edge to `to`: in a free place, or else at `place`. Returns the edge that it lost.
    pub(super) fn link(&mut self, from: u32, to: u32, place: usize) -> Option<u32> {
        let list = &mut self.edges[self.slots.binary_search(&from).expect("its list was downloaded")];
        if from == to || list.contains(&to) {
            return None;
        }
        let place = list.iter().position(|&edge| edge == NO_EDGE).unwrap_or(place);
        Some(std::mem::replace(&mut list[place], to)).filter(|&lost| lost != NO_EDGE)
    }
}

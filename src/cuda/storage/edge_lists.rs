//! Some slots' edges, brought to the host to be read or changed.

use rayon::prelude::*;

use super::copy::{gather, scatter};
use super::device_index::DeviceIndex;
use crate::cuda::kernels::DEGREE;
use crate::cuda::runtime::BuildStream;
use crate::graph::{Adjacency, List, NO_EDGE, filled};
use crate::types::Result;
use crate::types::room::repeated;

pub(crate) struct EdgeLists {
    /// Rising.
    pub slots: Vec<u32>,
    pub edges: Vec<List>,
}

impl EdgeLists {
    /// `slots` may come in any order, and more than once.
    pub fn download(stream: &BuildStream, index: &DeviceIndex, mut slots: Vec<u32>) -> Result<Self> {
        slots.par_sort_unstable();
        slots.dedup();
        let mut edges = repeated([NO_EDGE; DEGREE], slots.len(), "the edges")?;
        gather(stream, index.edge_rows(), &slots, bytemuck::cast_slice_mut(&mut edges), size_of::<List>())?;
        Ok(Self { slots, edges })
    }

    pub fn upload(&self, stream: &BuildStream, index: &DeviceIndex) -> Result<()> {
        scatter(stream, index.edge_rows(), &self.slots, bytemuck::cast_slice(&self.edges))
    }

    fn place_of(&self, slot: u32) -> usize {
        self.slots.binary_search(&slot).expect("its list was downloaded")
    }
}

impl Adjacency for EdgeLists {
    fn list(&self, slot: u32) -> &[u32] {
        filled(&self.edges[self.place_of(slot)])
    }

    fn list_mut(&mut self, slot: u32) -> &mut List {
        let place = self.place_of(slot);
        &mut self.edges[place]
    }
}

//! Derives from a finished graph what a search needs to know of each row: its spacing, and whether it is a hub.

use bytemuck::{bytes_of, cast_slice_mut};

use crate::cuda::kernels::{Descriptor, Kernel, Launch, SurveyRows};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, borrow_arena};
use crate::graph::Hubs;
use crate::types::{Metric, Result};

/// Bounds the scratch memory.
const ROWS_A_LAUNCH: usize = 1 << 20;

impl DeviceIndex {
    /// Surveys the slots from `first` on. Those before keep what they have, though their edges change a little.
    pub fn survey(&mut self, stream: &BuildStream, first: usize) -> Result<()> {
        let mut from_centre = vec![0f32; self.len() - first];
        let (index, room) = borrow_arena(stream, |arena| {
            (arena.array::<Descriptor>(1), arena.array::<f32>(from_centre.len().min(ROWS_A_LAUNCH)))
        })?;
        stream.upload(index, bytes_of(&self.descriptor))?;
        for (first, part) in (first..).step_by(ROWS_A_LAUNCH).zip(from_centre.chunks_mut(ROWS_A_LAUNCH)) {
            let job = SurveyRows { index, from_centre: room, first: first as u32, count: part.len() as u32 };
            let padded_dim = self.descriptor.row_space.padded_dim as usize;
            stream.launch(&Launch::warps(Kernel::SurveyRows, part.len(), padded_dim, &job))?;
            stream.download(room, cast_slice_mut(part))?;
        }
        if self.metric == Metric::InnerProduct {
            return Ok(());
        }
        let from_centre = from_centre.iter().copied();
        let hubs =
            if first == 0 { Hubs::among(from_centre) } else { self.hubs.and_among(first, from_centre) };
        let unchanged = hubs.slots().eq(self.hubs.slots());
        self.hubs = hubs;
        if unchanged { Ok(()) } else { self.set_entries(stream, self.entries.to_vec()) }
    }
}

//! Derives from a finished graph what a search needs to know of each row: its spacing, and whether it is a hub.

use bytemuck::bytes_of;

use crate::cuda::kernels::{Descriptor, Kernel, Launch, RowNote, SURVEYED_EDGES, Survey};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, borrow_arena};
use crate::graph::Hubs;
use crate::types::{Metric, Result};

impl DeviceIndex {
    /// Surveys the last slots, which have these `notes`. Those before keep what they have, though their edges
    /// change a little.
    pub fn survey(&mut self, stream: &BuildStream, notes: &[RowNote]) -> Result<()> {
        let first = self.len() - notes.len();
        let index = borrow_arena(stream, |arena| arena.array::<Descriptor>(1))?;
        stream.upload(index, bytes_of(&self.descriptor))?;
        let job = Survey { index, first: first as u32, count: notes.len() as u32 };
        // A walk holds spacings against the distances that it sees, and short codes put rows nearer.
        let by_codes = self.axes.is_some() || (self.has_far_rows() && self.scorer().code_bits().is_some());
        stream.launch(&match by_codes {
            true => Launch::threads(Kernel::SurveyCodes, notes.len() * SURVEYED_EDGES, &job),
            false => Launch::warps(
                Kernel::SurveyRows,
                notes.len(),
                self.descriptor.row_space.padded_dim as usize,
                &job,
            ),
        })?;
        if self.metric == Metric::InnerProduct {
            return Ok(());
        }
        let from_centre = notes.iter().map(|note| note.from_centre);
        let hubs =
            if first == 0 { Hubs::among(from_centre) } else { self.hubs.and_among(first, from_centre) };
        let unchanged = hubs.slots().eq(self.hubs.slots());
        self.hubs = hubs;
        if unchanged { Ok(()) } else { self.set_entries(stream, self.entries.to_vec()) }
    }
}

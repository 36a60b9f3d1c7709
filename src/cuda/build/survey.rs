//! Derives from a finished graph what a search needs to know of each row: its spacing, and whether it is a hub.

use bytemuck::{bytes_of, cast_slice};

use crate::cuda::kernels::{Descriptor, Kernel, Launch, RowNote, SURVEYED_EDGES, Survey};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, borrow_arena};
use crate::graph::{Drift, Hubs};
use crate::types::{Metric, Result};

impl DeviceIndex {
    /// There are `notes` for every slot.
    pub fn survey_all(&mut self, stream: &BuildStream, notes: &[RowNote]) -> Result<()> {
        self.measure_spacings(stream, &[], notes.len())?;
        let live = self.catalog.live();
        let radii = notes
            .iter()
            .map(|note| note.from_centre)
            .zip(0..)
            .filter(|&(_, slot)| self.catalog.is_live(slot));
        self.drift = Drift::among(radii.clone().map(|(radius, _)| radius), live);
        let hubs =
            if self.metric == Metric::InnerProduct { Hubs::default() } else { Hubs::among(radii, live) };
        self.set_hubs(stream, hubs)
    }

    /// Takes the hubs among `slots`, which have these `notes`.
    pub fn add_hubs(&mut self, stream: &BuildStream, slots: &[u32], notes: &[RowNote]) -> Result<()> {
        self.set_hubs(
            stream,
            self.hubs.and_among(notes.iter().map(|note| note.from_centre).zip(slots.iter().copied())),
        )
    }

    fn set_hubs(&mut self, stream: &BuildStream, hubs: Hubs) -> Result<()> {
        let unchanged = hubs.slots().eq(self.hubs.slots());
        self.hubs = hubs;
        if unchanged { Ok(()) } else { self.set_entries(stream, self.entries.to_vec()) }
    }

    /// Of `slots`, or if there are none, of the first `count`.
    pub fn measure_spacings(&self, stream: &BuildStream, slots: &[u32], count: usize) -> Result<()> {
        let (index, listed) =
            borrow_arena(stream, |arena| (arena.array::<Descriptor>(1), arena.array::<u32>(slots.len())))?;
        stream.upload(index, bytes_of(&self.descriptor))?;
        stream.upload(listed, cast_slice(slots))?;
        let job = Survey {
            index,
            slots: if slots.is_empty() { 0 } else { listed },
            count: count as u32,
            unused: 0,
        };
        // A walk holds spacings against the distances that it sees, and short codes put rows nearer.
        let by_codes = self.axes.is_some() || (self.has_far_rows() && self.scorer().code_bits().is_some());
        stream.launch(&match by_codes {
            true => Launch::threads(Kernel::SurveyCodes, count * SURVEYED_EDGES, &job),
            false => {
                Launch::warps(Kernel::SurveyRows, count, self.descriptor.row_space.padded_dim as usize, &job)
            }
        })
    }
}

//! What a write does to the graph on the device: it adds rows, and takes doomed ones out.

use bytemuck::{bytes_of, cast_slice, cast_slice_mut};

use super::entries::sampled;
use super::insert::Inserter;
use super::repair::CHECKED;
use crate::cuda::kernels::{Bypass, Descriptor, Kernel, Launch, WARP};
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::{DeviceIndex, borrow_arena};
use crate::distance::INVERSION;
use crate::graph::{CELLS_ALPHA, SHORT_LIST, TRIES_A_PLACE};
use crate::types::{Result, Stage};
use crate::util::SlotSet;

impl DeviceIndex {
    /// Codes and links the rows that are stored in `slots`. `latest` are the live rows that were added last.
    pub fn link_rows(
        &mut self,
        stream: &BuildStream,
        slots: &[u32],
        latest: &[u32],
        stage: Stage<'_>,
    ) -> Result<()> {
        self.device_catalog.set_removed(stream, &self.catalog)?;
        let notes = self.fill_slots(stream, slots, stage.part(0.0, 0.05))?;
        Inserter::new(stream, self, slots, &notes)?.insert(stream, self, latest, stage.part(0.05, 0.95))?;
        self.enter_added_rows(stream, slots)?;
        self.enter_long_rows(stream, &notes, slots.iter().copied())?;
        let suspects = Vec::from_iter(sampled(slots.iter().copied(), CHECKED));
        self.enter_islands(stream, Some(slots), &suspects, stage.part(0.95, 1.0))?;
        self.add_hubs(stream, slots, &notes)
    }

    /// As [`Editor::retire_starts`](crate::graph::Editor::retire_starts).
    pub fn retire_starts(&mut self, stream: &BuildStream, doomed: &SlotSet, heirs: &[u32]) -> Result<()> {
        let notes = self.notes_of(stream, heirs)?;
        let radii = notes.iter().map(|note| note.from_centre).zip(heirs.iter().copied());
        self.hubs = self.hubs.without(doomed).and_among(radii);
        self.set_entries(stream, self.entries.iter().copied().filter(|&entry| !doomed.has(entry)).collect())?;
        self.enter_islands(stream, Some(heirs), heirs, Stage::unwatched()).map(drop)
    }

    /// As [`Editor::bypass`](crate::graph::Editor::bypass).
    pub fn bypass(&mut self, stream: &BuildStream, slots: &[u32], masks: &[u32]) -> Result<Vec<u32>> {
        self.device_catalog.set_removed(stream, &self.catalog)?;
        self.own_lists(stream, slots)?;
        let job = borrow_arena(stream, |arena| Bypass {
            index: arena.array::<Descriptor>(1),
            live: self.device_catalog.live(),
            slots: arena.array::<u32>(slots.len()),
            masks: arena.array::<u32>(slots.len()),
            count: slots.len() as u32,
            tries: TRIES_A_PLACE as u32,
            short_list: SHORT_LIST as u32,
            alpha: CELLS_ALPHA,
            inversion: INVERSION as f32,
            unused: 0,
        })?;
        stream.upload(job.index, bytes_of(&self.descriptor))?;
        stream.upload(job.slots, cast_slice(slots))?;
        stream.upload(job.masks, cast_slice(masks))?;
        let shared_words = 2 * self.descriptor.row_space.padded_dim as usize + WARP;
        stream.launch(&Launch::warps(Kernel::Bypass, slots.len(), shared_words, &job))?;
        let mut lengths = vec![0; slots.len()];
        stream.download(job.masks, cast_slice_mut(&mut lengths)).map(|()| lengths)
    }
}

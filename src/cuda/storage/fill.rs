//! Gives slots their codes and ids, and an index its entries.

use std::ops::Range;

use bytemuck::cast_slice;

use super::arena::allocate_arena;
use super::coder::{Chosen, Coder};
use super::device_index::DeviceIndex;
use crate::cuda::kernels::{Descriptor, DeviceCodes, RowNote};
use crate::cuda::runtime::BuildStream;
use crate::types::{Result, Stage};

impl DeviceIndex {
    /// Gives the stored rows in `slots`, which follow those that have them, their codes and `ids`.
    pub fn fill_slots(
        &mut self,
        stream: &BuildStream,
        slots: Range<usize>,
        ids: &[u64],
        stage: Stage<'_>,
    ) -> Result<Vec<RowNote>> {
        let index = self.descriptor;
        let first = slots.start;
        let from_first = |codes: DeviceCodes| if codes.data == 0 { codes } else { codes.starting_at(first) };
        let walked = Coder { ends_in_factors: true, ..self.coder(from_first(index.codes)) };
        let coders = [walked, Coder::whole(index.row_space, from_first(index.scan_codes))];
        let coders = &coders[..1 + usize::from(self.has_two_codes())];
        let notes = self.encode_and_note(stream, Chosen::Range(slots), coders, stage)?;
        if index.lengths != 0 {
            let lengths = Vec::from_iter(notes.iter().map(|note| note.length));
            stream.upload(index.lengths + (first * size_of::<f32>()) as u64, cast_slice(&lengths))?;
        }
        stream.upload(index.ids + (first * size_of::<u64>()) as u64, cast_slice(ids))?;
        self.host_ids = self.host_ids.as_ref().map(|earlier| earlier.followed_by(ids)).transpose()?;
        Ok(notes)
    }

    /// Fills `codes` in the space of a walk.
    fn coder(&self, codes: DeviceCodes) -> Coder<'_> {
        Coder { axes: self.axes.as_deref(), ..Coder::whole(self.descriptor.row_space, codes) }
    }

    pub fn add_entries(&mut self, stream: &BuildStream, mut entries: Vec<u32>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        entries.extend(self.entries.iter());
        entries.sort_unstable();
        entries.dedup();
        self.set_entries(stream, entries)
    }

    pub fn set_entries(&mut self, stream: &BuildStream, entries: Vec<u32>) -> Result<()> {
        let hubs = self.hubs.slots().filter(|hub| entries.binary_search(hub).is_err());
        let starts: Vec<u32> = entries.iter().copied().chain(hubs).collect();
        let count = starts.len();
        let (memory, (list, codes)) = allocate_arena(stream, |arena| {
            (arena.array::<u32>(count), arena.codes(count, self.code_values(), 8))
        })?;
        self.descriptor =
            Descriptor { entries: list, entry_codes: codes, entry_count: count as u32, ..self.descriptor };
        self.entry_codes = Some(memory.into());
        self.entries = entries.into();
        stream.upload(list, cast_slice(&starts))?;
        self.encode(stream, Chosen::Slots(&starts), &[self.coder(codes)], Stage::unwatched())
    }
}

//! Gives slots their codes, and an index its entries.

use bytemuck::cast_slice;

use super::arena::allocate_arena;
use super::coder::{Chosen, Coder};
use super::device_index::DeviceIndex;
use super::slot_array::is_one_run;
use crate::cuda::kernels::{Descriptor, DeviceCodes, RowNote};
use crate::cuda::runtime::BuildStream;
use crate::graph::distinct;
use crate::types::{Result, Stage};

impl DeviceIndex {
    /// Codes the stored rows in `slots`, which rise.
    pub fn fill_slots(&self, stream: &BuildStream, slots: &[u32], stage: Stage<'_>) -> Result<Vec<RowNote>> {
        let arrays = Vec::from_iter(self.derived.codes.iter().chain(&self.derived.whole_codes));
        let encode = |chosen: Chosen<'_>, codes: Vec<DeviceCodes>| {
            let walked =
                Coder { ends_in_factors: true, ..self.coder(codes.first().copied().unwrap_or_default()) };
            let whole = codes.get(1).map(|&codes| Coder::whole(self.descriptor.row_space, codes));
            self.encode_and_note(stream, chosen, &Vec::from_iter([walked].into_iter().chain(whole)), stage)
        };
        let notes = if is_one_run(slots) {
            let first = slots[0] as usize;
            let codes = arrays.iter().map(|array| array.on_device().starting_at(first));
            encode(Chosen::Range(first..first + slots.len()), codes.collect())?
        } else {
            let (_memory, (targets, dense)) = allocate_arena(stream, |arena| {
                let targets = arena.array::<u32>(slots.len());
                (
                    targets,
                    Vec::from_iter(
                        arrays.iter().map(|array| arena.codes_like(slots.len(), &array.on_device())),
                    ),
                )
            })?;
            let notes = encode(Chosen::Slots(slots), dense.clone())?;
            stream.upload(targets, cast_slice(slots))?;
            for (array, dense) in arrays.iter().zip(dense) {
                array.data.scatter(stream, targets, slots.len(), dense.data)?;
                array.factors.scatter(stream, targets, slots.len(), dense.factors)?;
            }
            notes
        };
        if let Some(lengths) = &self.derived.lengths {
            lengths.upload(
                stream,
                slots,
                cast_slice(&Vec::from_iter(notes.iter().map(|note| note.length))),
            )?;
        }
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
        self.set_entries(stream, distinct(entries))
    }

    pub fn set_entries(&mut self, stream: &BuildStream, entries: Vec<u32>) -> Result<()> {
        let hubs = self.hubs.slots().filter(|hub| entries.binary_search(hub).is_err());
        let starts: Vec<u32> = entries.iter().copied().chain(hubs).collect();
        let count = starts.len();
        let (values, bits) = self.entry_coding();
        let (memory, (list, codes)) =
            allocate_arena(stream, |arena| (arena.array::<u32>(count), arena.codes(count, values, bits)))?;
        self.descriptor =
            Descriptor { entries: list, entry_codes: codes, entry_count: count as u32, ..self.descriptor };
        self.entry_codes = Some(memory.into());
        self.entries = entries.into();
        stream.upload(list, cast_slice(&starts))?;
        self.encode(stream, Chosen::Slots(&starts), &[self.coder(codes)], Stage::unwatched())
    }
}

//! Makes the next snapshot: the same slots, and more. Rows, ids and codes go into room past the old
//! snapshot's count, which it never reads. Edges change in a copy that no search uses.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::insert::Inserter;
use crate::cuda::kernels::{CopyColumns, DeviceCodes, DeviceRows, EncodeRows};
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::cuda::storage::{DeviceIndex, borrow_arena};
use crate::graph::EdgePool;
use crate::types::{Result, Vectors};

/// When the room runs out, it grows by one slot in this many.
const GROWTH: usize = 4;

impl DeviceIndex {
    /// Also gives the slots whose edges changed, which the caller must pass to [`retire`](Self::retire).
    pub fn append(
        &self,
        stream: &BuildStream,
        edge_pool: &mut EdgePool<DeviceBuffer>,
        ids: &[u64],
        rows: Vectors<'_>,
    ) -> Result<(Self, Vec<u32>)> {
        let first = self.len();
        let mut next = self.clone();
        let count = first + rows.len();
        if count > self.capacity {
            *edge_pool = EdgePool::default();
            next.grow(stream, count + count / GROWTH)?;
        }
        next.copy_edges(stream, edge_pool.take())?;

        let index = next.descriptor;
        let new = index.rows.slice(first, rows.len());
        match &next.host_rows {
            // SAFETY: no published snapshot has these slots, and writes take turns.
            Some(pinned) => unsafe { pinned.write(first, rows) },
            None => stream.upload_rows(new.data, new.stride as usize, rows.bytes(), rows.row_bytes())?,
        }
        stream.upload(index.ids + (first * size_of::<u64>()) as u64, cast_slice(ids))?;
        if next.scorer().code_bits().is_some() {
            stream.launch(&EncodeRows::all(new, index.row_space, index.codes.starting_at(first)).launch())?;
        }
        let changed = Inserter::new(stream, &next, rows)?.insert(stream, &mut next)?;
        next.enter_added_rows(stream, first)?;
        next.enter_long_rows(stream, first)?;
        next.enter_islands(stream, first, &Vec::from_iter(next.checked_slots(first)))?;
        next.survey(stream, first)?;
        Ok((next, changed))
    }

    /// Keeps this snapshot's edges for a later write, once `next` is whole.
    pub fn retire(&self, edge_pool: &mut EdgePool<DeviceBuffer>, next: &Self, changed: &[u32]) {
        if next.capacity == self.capacity {
            edge_pool.retire(&self.edges, changed);
        }
    }

    /// Moves the rows, ids and codes to new room for `capacity` slots.
    fn grow(&mut self, stream: &BuildStream, capacity: usize) -> Result<()> {
        let count = self.len();
        let old = self.descriptor;
        self.capacity = capacity;
        self.host_rows = self
            .host_rows
            .as_ref()
            .map(|rows| stream.repin_rows(rows, count, capacity).map(Arc::new))
            .transpose()?;
        self.allocate_rows(stream)?;
        self.allocate_codes(stream)?;
        let new = self.descriptor;
        let on_device = if self.host_rows.is_some() { 0 } else { count };
        let coded = if self.scorer().code_bits().is_some() { count } else { 0 };
        [
            CopyColumns::rows(old.rows.data, new.rows.data, old.rows.stride, on_device),
            CopyColumns::rows(old.codes.data, new.codes.data, old.codes.stride, coded),
            CopyColumns::bytes(old.codes.factors, new.codes.factors, coded * DeviceCodes::FACTORS_BYTES),
            CopyColumns::bytes(old.spacings, new.spacings, count * size_of::<f32>()),
            CopyColumns::bytes(
                old.lengths,
                new.lengths,
                if old.lengths == 0 { 0 } else { count * size_of::<f32>() },
            ),
            CopyColumns::bytes(old.ids, new.ids, count * size_of::<u64>()),
        ]
        .iter()
        .try_for_each(|copy| stream.launch(&copy.launch()))
    }

    /// Takes a copy of the edges for its own: a `spare` that is out of date at some slots, or a new one.
    fn copy_edges(&mut self, stream: &BuildStream, spare: Option<(DeviceBuffer, Vec<u32>)>) -> Result<()> {
        let DeviceRows { data: from, stride, .. } = self.edge_rows();
        let edges = match spare {
            Some((edges, stale)) => {
                let edges = stream.take_over(edges);
                let slots = borrow_arena(stream, |arena| arena.array::<u32>(stale.len()))?;
                stream.upload(slots, cast_slice(&stale))?;
                let lists = CopyColumns::rows(from, edges.address(), stride, stale.len());
                stream.launch(&CopyColumns { sources: slots, targets: slots, ..lists }.launch())?;
                edges
            }
            None => {
                let edges = stream.alloc(self.capacity * stride as usize)?;
                stream.launch(&CopyColumns::rows(from, edges.address(), stride, self.len()).launch())?;
                edges
            }
        };
        self.descriptor.edges = edges.address();
        self.edges = Arc::new(edges);
        Ok(())
    }
}

//! Makes the next snapshot: the same slots, and more. Rows, ids and codes go into room past the old
//! snapshot's count, which it never reads. Edges change in a copy that no search uses.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::insert::Inserter;
use crate::cuda::kernels::{CopyColumns, DeviceCodes, DeviceRows, FACTORS_BYTES};
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::cuda::storage::{DeviceIndex, Incoming, RowBuffer, RowStore, borrow_arena};
use crate::graph::EdgePool;
use crate::types::{Result, Stage};

/// When the room runs out, it grows by one slot in this many.
const GROWTH: usize = 4;

impl DeviceIndex {
    /// Also gives the slots whose edges changed, which the caller must pass to [`retire`](Self::retire).
    pub fn append(
        &self,
        stream: &BuildStream,
        edge_pool: &mut EdgePool<DeviceBuffer>,
        ids: &[u64],
        rows: Incoming<'_>,
        stage: Stage<'_>,
    ) -> Result<(Self, Vec<u32>)> {
        let first = self.len();
        let mut next = self.clone();
        let count = first + rows.len();
        if count > self.capacity {
            *edge_pool = EdgePool::default();
            next.grow(stream, count + count / GROWTH)?;
        }
        next.copy_edges(stream, edge_pool.take())?;

        match next.rows.clone() {
            RowStore::Device(_) => rows.copy_to(stream, next.descriptor.rows.slice(first, rows.len()))?,
            RowStore::Pinned(pinned) => rows.on_host(stream, self.row_type, |rows| {
                // SAFETY: no published snapshot has these slots, and writes take turns.
                unsafe { pinned.write(first, rows) };
                Ok(())
            })?,
            RowStore::Unmapped(stored) => {
                let longer = rows.on_host(stream, self.row_type, |rows| stored.followed_by(rows))?;
                next.set_rows(RowStore::Unmapped(longer.into()));
            }
        }
        let notes = next.fill_slots(stream, first..count, ids, stage.part(0.0, 0.05))?;
        let changed =
            Inserter::new(stream, &next, &notes)?.insert(stream, &mut next, stage.part(0.05, 0.95))?;
        next.enter_added_rows(stream, first)?;
        next.enter_long_rows(stream, &notes)?;
        next.enter_islands(stream, first, &Vec::from_iter(next.checked_slots(first)), stage.part(0.95, 1.0))?;
        next.survey(stream, &notes)?;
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
        let stride = old.rows.stride as usize;
        self.set_rows(match &self.rows {
            RowStore::Device(_) => {
                RowStore::Device(RowBuffer::Plain(stream.alloc(capacity * stride)?).into())
            }
            RowStore::Pinned(rows) => RowStore::Pinned(rows.grown(stream.shared(), count, capacity)?.into()),
            RowStore::Unmapped(rows) => RowStore::Unmapped(rows.clone()),
        });
        self.allocate_codes(stream)?;
        let new = self.descriptor;
        let on_device = if let RowStore::Device(_) = self.rows { count } else { 0 };
        let copy_codes = |old: DeviceCodes, new: DeviceCodes, is_kept: bool| {
            let count = if is_kept { count } else { 0 };
            let factors = CopyColumns::bytes(old.factors, new.factors, count * FACTORS_BYTES);
            [CopyColumns::rows(old.data, new.data, old.stride, count), factors]
        };
        let walked = copy_codes(old.codes, new.codes, old.codes.data != 0);
        let scanned = copy_codes(old.scan_codes, new.scan_codes, self.has_two_codes());
        [
            CopyColumns::rows(old.rows.data, new.rows.data, old.rows.stride, on_device),
            CopyColumns::bytes(old.spacings, new.spacings, count * size_of::<f32>()),
            CopyColumns::bytes(
                old.lengths,
                new.lengths,
                if old.lengths == 0 { 0 } else { count * size_of::<f32>() },
            ),
            CopyColumns::bytes(old.ids, new.ids, count * size_of::<u64>()),
        ]
        .iter()
        .chain(&walked)
        .chain(&scanned)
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

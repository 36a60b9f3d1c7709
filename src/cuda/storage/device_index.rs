//! One snapshot of an index in device memory.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::arena::allocate_arena;
use super::frame::Frame;
use super::precision::Precision;
use super::row_store::{RowStore, row_stride};
use super::scorer::Scorer;
use super::short_code::Axes;
use crate::cuda::kernels::{Descriptor, DeviceRows, metric_tag};
use crate::cuda::runtime::{BuildStream, DeviceBuffer, Limits};
use crate::graph::{Hubs, List};
use crate::rows::AppendOnly;
use crate::types::{Metric, Result, RowHome, RowType};

/// Keeps the memory that its descriptor points to. What it can read there never changes once it is shared.
#[derive(Clone)]
pub(crate) struct DeviceIndex {
    pub descriptor: Descriptor,
    pub row_type: RowType,
    pub metric: Metric,
    pub home: RowHome,
    pub rows: RowStore,
    /// Of whole codes.
    pub precision: Precision,
    /// If walks read short codes.
    pub axes: Option<Arc<Axes>>,
    /// A row whose tail is a larger share of its point than this lies off the axes.
    pub longest_tail: f32,
    pub frame: Arc<Frame>,
    pub limits: Limits,
    /// The slots that the rows, ids, codes and edges have room for.
    pub capacity: usize,
    /// About how many appended rows need other codes than the index has.
    pub coarse_rows: usize,
    /// The descriptor's entries are these and the hubs.
    pub entries: Arc<[u32]>,
    pub hubs: Hubs,
    /// Unless the rows are on the device, the host may be the one to finish an answer.
    pub host_ids: Option<AppendOnly<u64>>,
    pub edges: Arc<DeviceBuffer>,
    pub centre: Option<Arc<DeviceBuffer>>,
    /// With the spacings and lengths.
    ids_and_codes: Option<Arc<DeviceBuffer>>,
    pub entry_codes: Option<Arc<DeviceBuffer>>,
}

impl DeviceIndex {
    /// `count` rows, with room for their edges.
    pub fn new(
        stream: &BuildStream,
        rows: RowStore,
        count: usize,
        row_type: RowType,
        metric: Metric,
        home: RowHome,
    ) -> Result<Self> {
        let edges = Arc::new(stream.alloc(count * size_of::<List>())?);
        let mut index = Self {
            descriptor: Descriptor {
                rows: DeviceRows::new(0, count, row_type.dim, row_stride(row_type, metric), row_type.element),
                edges: edges.address(),
                metric: metric_tag(metric),
                ..Descriptor::default()
            },
            row_type,
            metric,
            home,
            rows: rows.clone(),
            precision: Precision::Floats,
            axes: None,
            longest_tail: 1.0,
            frame: Arc::default(),
            limits: stream.limits(),
            capacity: count,
            coarse_rows: 0,
            entries: Arc::default(),
            hubs: Hubs::default(),
            host_ids: (home != RowHome::Device).then(|| AppendOnly::copy_of(&[])).transpose()?,
            edges,
            centre: None,
            ids_and_codes: None,
            entry_codes: None,
        };
        index.set_rows(rows);
        Ok(index)
    }

    /// What a walk reads to measure a row.
    pub fn scorer(&self) -> Scorer {
        match &self.axes {
            Some(axes) => Scorer::of(axes.code.precision),
            None if self.home == RowHome::Device
                && Scorer::reads_raw_rows(self.row_type.element, self.metric) =>
            {
                Scorer::Raw
            }
            None if self.home == RowHome::Disk => Scorer::of(self.precision.min(Precision::Bytes)),
            None => Scorer::of(self.precision),
        }
    }

    /// The queries that are scanned are those that short codes suit worst. So whole ones are kept for them too,
    /// where they add little to the rows.
    pub fn has_two_codes(&self) -> bool {
        self.axes.is_some() && self.home == RowHome::Device && self.row_type.element.bytes() > 1
    }

    /// Those of a walk's codes.
    pub fn code_values(&self) -> usize {
        self.axes.as_ref().map_or(self.descriptor.row_space.padded_dim as usize, |axes| axes.code.values())
    }

    pub fn allocate_codes(&mut self, stream: &BuildStream) -> Result<()> {
        let Self { capacity, .. } = *self;
        let padded_dim = self.descriptor.row_space.padded_dim as usize;
        let (memory, descriptor) = allocate_arena(stream, |arena| {
            let codes = self.scorer().code_bits().map(|bits| arena.codes(capacity, self.code_values(), bits));
            let whole_bits = self.precision.code_bits().filter(|_| self.has_two_codes());
            let whole = whole_bits.map(|bits| arena.codes(capacity, padded_dim, bits));
            Descriptor {
                codes: codes.unwrap_or_default(),
                scan_codes: whole.or(codes).unwrap_or_default(),
                ids: arena.array::<u64>(capacity),
                spacings: arena.array::<f32>(capacity),
                lengths: if self.metric == Metric::InnerProduct { arena.array::<f32>(capacity) } else { 0 },
                ..self.descriptor
            }
        })?;
        self.descriptor = descriptor;
        self.ids_and_codes = Some(memory.into());
        Ok(())
    }

    pub fn set_rows(&mut self, rows: RowStore) {
        self.descriptor.rows_on_host = matches!(rows, RowStore::Pinned(_)).into();
        self.descriptor.rows.data = match &rows {
            RowStore::Device(buffer) => buffer.address(),
            RowStore::Pinned(pinned) => pinned.address(),
            RowStore::Unmapped(_) => 0,
        };
        self.rows = rows;
    }

    pub fn ids(&self, stream: &BuildStream) -> Result<Vec<u64>> {
        let mut ids = vec![0; self.len()];
        stream.download(self.descriptor.ids, cast_slice_mut(&mut ids)).map(|()| ids)
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.descriptor.rows.count as usize
    }

    /// The edges, as an array with a row for each slot.
    pub fn edge_rows(&self) -> DeviceRows {
        DeviceRows { data: self.descriptor.edges, stride: size_of::<List>() as u32, ..self.descriptor.rows }
    }
}

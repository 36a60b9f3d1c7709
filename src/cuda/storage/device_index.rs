//! One snapshot of an index in device memory.

use std::sync::Arc;

use bytemuck::{bytes_of, cast_slice};

use super::derived::{CodeArrays, Derived};
use super::device_catalog::DeviceCatalog;
use super::edge_store::EdgeStore;
use super::frame::Frame;
use super::precision::Precision;
use super::row_store::{RowStore, row_stride};
use super::scorer::Scorer;
use super::short_code::Axes;
use super::slot_array::SlotArray;
use crate::cuda::kernels::{Descriptor, DeviceRows, FilterArgs, SLICE, metric_tag};
use crate::cuda::runtime::{BuildStream, DeviceBuffer, Limits};
use crate::graph::{Catalog, Drift, Hubs};
use crate::rows::{Columns, Table};
use crate::types::{Metric, Result, RowHome, RowType};
use crate::util::Life;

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
    pub drift: Drift,
    /// The descriptor's entries are these and the hubs.
    pub entries: Arc<[u32]>,
    pub hubs: Hubs,
    /// A build's is empty until its rows are in order.
    pub catalog: Catalog,
    pub device_catalog: DeviceCatalog,
    pub edges: EdgeStore,
    pub derived: Derived,
    pub centre: Option<Arc<DeviceBuffer>>,
    pub entry_codes: Option<Arc<DeviceBuffer>>,
    /// The descriptor and the table of columns on the device, once it is [published](Self::publish).
    record: Option<Arc<DeviceBuffer>>,
    pub life: Option<Arc<Life>>,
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
        let mut index = Self {
            descriptor: Descriptor {
                rows: DeviceRows::new(0, count, row_type.dim, row_stride(row_type, metric), row_type.element),
                metric: metric_tag(metric),
                ..Descriptor::default()
            },
            row_type,
            metric,
            home,
            rows,
            precision: Precision::Floats,
            axes: None,
            longest_tail: 1.0,
            frame: Arc::default(),
            limits: stream.limits(),
            drift: Drift::default(),
            entries: Arc::default(),
            hubs: Hubs::default(),
            catalog: Catalog::new(Table::zeroed(0, 1)?, Columns::default()),
            device_catalog: DeviceCatalog::default(),
            edges: EdgeStore::new(stream, count)?,
            derived: Derived::default(),
            centre: None,
            entry_codes: None,
            record: None,
            life: None,
        };
        index.describe();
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

    /// The values of the codes by which a batch chooses its entries, and the bits of each.
    pub fn entry_coding(&self) -> (usize, u32) {
        match self.scorer() {
            Scorer::Raw if self.row_type.is_of_bits() => (self.row_type.dim.next_multiple_of(8 * SLICE), 1),
            _ => (self.code_values(), 8),
        }
    }

    pub fn allocate_derived(&mut self, stream: &BuildStream) -> Result<()> {
        let count = self.len();
        let padded_dim = self.descriptor.row_space.padded_dim as usize;
        let codes =
            |values: usize, bits: Option<u32>| bits.map(|bits| CodeArrays::new(stream, count, values, bits));
        let floats = || SlotArray::new(stream, count, size_of::<f32>());
        self.derived = Derived {
            codes: codes(self.code_values(), self.scorer().code_bits()).transpose()?,
            whole_codes: codes(padded_dim, self.precision.code_bits().filter(|_| self.has_two_codes()))
                .transpose()?,
            spacings: Some(floats()?),
            lengths: (self.metric == Metric::InnerProduct).then(floats).transpose()?,
        };
        self.describe();
        Ok(())
    }

    pub fn set_rows(&mut self, rows: RowStore) {
        self.rows = rows;
        self.describe();
    }

    /// Points the descriptor at the arrays, after any has moved.
    pub fn describe(&mut self) {
        let Derived { codes, whole_codes, spacings, lengths } = &self.derived;
        let [codes, whole_codes] =
            [codes, whole_codes].map(|codes| codes.as_ref().map(CodeArrays::on_device));
        let [spacings, lengths] =
            [spacings, lengths].map(|array| array.as_ref().map_or(0, SlotArray::address));
        let data = match &self.rows {
            RowStore::Device(array) => array.address(),
            RowStore::Pinned(pinned) => pinned.address(),
            RowStore::Unmapped(_) => 0,
        };
        self.descriptor = Descriptor {
            rows: DeviceRows { data, ..self.descriptor.rows },
            rows_on_host: matches!(self.rows, RowStore::Pinned(_)).into(),
            codes: codes.unwrap_or_default(),
            scan_codes: whole_codes.or(codes).unwrap_or_default(),
            edges: self.edges.on_device(),
            ids: self.device_catalog.ids(),
            spacings,
            lengths,
            ..self.descriptor
        };
    }

    /// As [`EdgeStore::own`].
    pub fn own_lists(&mut self, stream: &BuildStream, slots: &[u32]) -> Result<()> {
        self.edges.own(stream, slots).map(|()| self.describe())
    }

    /// The last step of a build, a load or a write. It waits for the stream, and from then on any may search this.
    pub fn publish(&mut self, stream: &BuildStream) -> Result<()> {
        let bytes = [bytes_of(&self.descriptor), cast_slice(&self.device_catalog.columns())].concat();
        let record = stream.alloc(bytes.len())?;
        stream.upload(record.address(), &bytes)?;
        self.record = Some(record.into());
        stream.finish()
    }

    /// Where kernels find the descriptor, once it is published.
    pub fn address(&self) -> u64 {
        self.record.as_ref().map_or(0, |record| record.address())
    }

    /// Lets the live slots pass. Only once it is published can a program be added.
    pub fn live(&self) -> FilterArgs {
        let columns = self.address() + size_of::<Descriptor>() as u64;
        FilterArgs { columns, count: self.len() as u32, ..self.device_catalog.live() }
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.descriptor.rows.count as usize
    }
}

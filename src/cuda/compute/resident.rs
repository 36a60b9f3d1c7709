//! One snapshot of an index in device memory, and its way there from the host and back.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::carve::allocate;
use super::copy::gather;
use super::precision::{self, Precision};
use super::records::{Descriptor, Rows, Shuffle, metric_tag};
use super::space::{EncodeRows, Frame, SAMPLE, padded_dim};
use super::walk::{LINE, Scorer};
use crate::contents::{Contents, Settings};
use crate::cuda::{DeviceBuffer, HostRows, Limits, Work};
use crate::error::Result;
use crate::graph::{DEGREE, Graph};
use crate::metric::Metric;
use crate::vectors::{self, ElementType, Vectors};

/// Once the codes fail one slot in this many, a rebuild will choose wider ones.
const SLOTS_AN_UNRESOLVED: usize = 12;

/// Keeps the memory that its descriptor points to. What it can read there never changes once it is shared.
#[derive(Clone)]
pub(crate) struct Resident {
    pub(super) descriptor: Descriptor,
    pub(super) element: ElementType,
    pub(super) metric: Metric,
    pub(super) precision: Precision,
    pub(super) frame: Arc<Frame>,
    pub(super) limits: Limits,
    /// The slots that the rows, ids, codes and edges have room for.
    pub(super) capacity: usize,
    /// About how many appended rows need wider codes than the index has.
    pub(super) unresolved: usize,
    pub(super) entries: Arc<[u32]>,
    /// The rows, if they are not on the device.
    pub(super) host_rows: Option<Arc<HostRows>>,
    pub edges: Arc<DeviceBuffer>,
    memory: Memory,
}

#[derive(Clone, Default)]
struct Memory {
    rows: Option<Arc<DeviceBuffer>>,
    centre: Option<Arc<DeviceBuffer>>,
    ids_and_codes: Option<Arc<DeviceBuffer>>,
    entries: Option<Arc<DeviceBuffer>>,
}

/// Rows that are their own codes are padded to half lines, and others for 16-byte loads.
pub(super) fn row_stride(dim: usize, element: ElementType, metric: Metric) -> usize {
    let unit = if Scorer::reads_raw_rows(element, metric) { LINE / 2 } else { 16 };
    (dim * element.bytes()).next_multiple_of(unit)
}

impl Resident {
    /// Copies a valid index to the device, and derives its codes.
    pub fn upload(work: &Work, contents: &Contents, settings: &Settings, rows_on_host: bool) -> Result<Self> {
        let rows = contents.rows.view();
        let mut index = Self::with_rows(work, rows, settings.metric, rows_on_host)?;
        work.upload(index.descriptor.edges, cast_slice(&contents.graph.edges))?;
        index.fit_coding(work)?;
        index.complete(work, &contents.ids, contents.graph.entries.clone())?;
        Ok(index)
    }

    /// The rows where kernels can read them, in the order given, with room for their edges.
    pub(super) fn with_rows(work: &Work, rows: Vectors<'_>, metric: Metric, on_host: bool) -> Result<Self> {
        let stride = row_stride(rows.dim(), rows.element(), metric);
        let host_rows = on_host.then(|| work.pin_rows(rows, stride)).transpose()?;
        let index = Self::with_room(work, rows, rows.len(), metric, host_rows)?;
        if !on_host {
            work.upload_rows(index.descriptor.rows.data, stride, rows.bytes(), rows.row_bytes())?;
        }
        Ok(index)
    }

    /// Room for `count` rows like `model`, and their edges.
    pub(super) fn with_room(
        work: &Work,
        model: Vectors<'_>,
        count: usize,
        metric: Metric,
        host_rows: Option<HostRows>,
    ) -> Result<Self> {
        let dim = model.dim();
        let element = model.element();
        let edges = Arc::new(work.alloc(count * size_of::<[u32; DEGREE]>())?);
        let mut index = Self {
            descriptor: Descriptor {
                rows: Rows::new(0, count, dim, row_stride(dim, element, metric), element),
                edges: edges.address(),
                metric: metric_tag(metric),
                ..Descriptor::default()
            },
            element,
            metric,
            precision: Precision::Floats,
            frame: Arc::default(),
            limits: work.limits(),
            capacity: count,
            unresolved: 0,
            entries: Arc::default(),
            host_rows: host_rows.map(Arc::new),
            edges,
            memory: Memory::default(),
        };
        index.allocate_rows(work).map(|()| index)
    }

    pub(super) fn allocate_rows(&mut self, work: &Work) -> Result<()> {
        let rows = &mut self.descriptor.rows;
        rows.data = match &self.host_rows {
            Some(pinned) => pinned.address(),
            None => {
                self.memory.rows.insert(work.alloc(self.capacity * rows.stride as usize)?.into()).address()
            }
        };
        Ok(())
    }

    pub(super) fn allocate_codes(&mut self, work: &Work) -> Result<()> {
        let bits = self.scorer().code_bits();
        let values = self.descriptor.row_space.padded_dim as usize;
        let (memory, arrays) = allocate(work, |carver| {
            let codes = bits.map(|bits| carver.codes(self.capacity, values, bits));
            (carver.array::<u64>(self.capacity), codes.unwrap_or_default())
        })?;
        (self.descriptor.ids, self.descriptor.codes) = arrays;
        self.memory.ids_and_codes = Some(memory.into());
        Ok(())
    }

    /// Some slots from all over the index, and their rows.
    pub(super) fn sample(&self, work: &Work) -> Result<(Vec<u32>, vectors::Rows)> {
        let order = Shuffle::new(self.len(), 0);
        let slots: Vec<u32> = (0..self.len().min(SAMPLE)).map(|at| order.row(at, self.len())).collect();
        let mut rows = vectors::Rows::zeroed(slots.len(), self.descriptor.rows.dim as usize, self.element);
        self.fetch(work, &slots, rows.bytes_mut()).map(|()| (slots, rows))
    }

    /// Chooses the spaces and the precision from a sample of slots. A build does so again once the rows
    /// are in order, so that it ends with the very codes that a load of its file will derive.
    pub(super) fn fit_coding(&mut self, work: &Work) -> Result<()> {
        let (slots, rows) = self.sample(work)?;
        self.frame = Arc::new(Frame::of_rows(rows.view(), self.metric));
        let (centre, space) = self.frame.upload(work)?;
        self.memory.centre = Some(centre.into());
        (self.descriptor.row_space, self.descriptor.query_space) =
            self.frame.for_search(space, rows.view(), self.metric);
        self.precision = precision::measure(work, self, &slots, rows.view())?;
        Ok(())
    }

    /// Adds what depends on the final order of the rows.
    pub(super) fn complete(&mut self, work: &Work, ids: &[u64], entries: Vec<u32>) -> Result<()> {
        self.allocate_codes(work)?;
        let index = self.descriptor;
        if self.scorer().code_bits().is_some() {
            work.launch(&EncodeRows::all(index.rows, index.row_space, index.codes).launch())?;
        }
        work.upload(index.ids, cast_slice(ids))?;
        self.set_entries(work, entries)
    }

    pub(super) fn add_entries(&mut self, work: &Work, mut entries: Vec<u32>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        entries.extend(self.entries.iter());
        entries.sort_unstable();
        entries.dedup();
        self.set_entries(work, entries)
    }

    fn set_entries(&mut self, work: &Work, entries: Vec<u32>) -> Result<()> {
        let index = &mut self.descriptor;
        let count = entries.len();
        let (memory, arrays) = allocate(work, |carver| {
            (carver.array::<u32>(count), carver.codes(count, padded_dim(index.rows.dim as usize), 8))
        })?;
        (index.entries, index.entry_codes) = arrays;
        index.entry_count = count as u32;
        self.memory.entries = Some(memory.into());
        self.entries = entries.into();
        work.upload(index.entries, cast_slice(&self.entries))?;
        let all = EncodeRows::all(index.rows, index.row_space, index.entry_codes);
        work.launch(&EncodeRows { chosen: index.entries, count: index.entry_count, ..all }.launch())
    }

    pub fn download(&self, work: &Work) -> Result<Contents> {
        let index = &self.descriptor;
        let count = self.len();
        let mut rows = vectors::Rows::zeroed(count, index.rows.dim as usize, self.element);
        match &self.host_rows {
            Some(pinned) => pinned.read(|row| row, rows.bytes_mut(), self.row_bytes()),
            None => work.download_rows(
                index.rows.data,
                index.rows.stride as usize,
                rows.bytes_mut(),
                self.row_bytes(),
            )?,
        }
        let mut graph = Graph { edges: vec![0; count * DEGREE], entries: self.entries.to_vec() };
        work.download(index.edges, cast_slice_mut(&mut graph.edges))?;
        Ok(Contents { rows, ids: self.ids(work)?, graph })
    }

    pub fn ids(&self, work: &Work) -> Result<Vec<u64>> {
        let mut ids = vec![0; self.len()];
        work.download(self.descriptor.ids, cast_slice_mut(&mut ids)).map(|()| ids)
    }

    pub fn fetch(&self, work: &Work, slots: &[u32], rows: &mut [u8]) -> Result<()> {
        match &self.host_rows {
            Some(pinned) => pinned.read(|row| slots[row] as usize, rows, self.row_bytes()),
            None => gather(work, self.descriptor.rows, slots, rows, self.row_bytes())?,
        }
        Ok(())
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.descriptor.rows.count as usize
    }

    pub fn descriptor(&self) -> Descriptor {
        self.descriptor
    }

    pub fn entries(&self) -> &[u32] {
        &self.entries
    }

    pub fn is_coded_too_coarsely(&self) -> bool {
        self.scorer().code_bits().is_some() && SLOTS_AN_UNRESOLVED * self.unresolved > self.len()
    }

    /// The edges, as an array with a row for each slot.
    pub(super) fn edge_rows(&self) -> Rows {
        Rows {
            data: self.descriptor.edges,
            stride: size_of::<[u32; DEGREE]>() as u32,
            ..self.descriptor.rows
        }
    }

    pub(super) fn scorer(&self) -> Scorer {
        Scorer::choose(self.element, self.metric, self.precision, self.host_rows.is_some())
    }

    fn row_bytes(&self) -> usize {
        self.descriptor.rows.dim as usize * self.element.bytes()
    }
}

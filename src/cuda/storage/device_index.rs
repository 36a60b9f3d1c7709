//! One snapshot of an index in device memory, and its way there from the host and back.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::arena::allocate_arena;
use super::copy::gather;
use super::frame::{FRAME_SAMPLE, Frame, padded_dim};
use super::precision::Precision;
use super::scorer::Scorer;
use crate::cuda::kernels::{DEGREE, Descriptor, DeviceRows, EncodeRows, LINE, Shuffle, metric_tag};
use crate::cuda::runtime::{BuildStream, DeviceBuffer, HostRows, Limits};
use crate::graph::{Contents, Graph, Hubs, List};
use crate::types::{ElementType, Metric, Result, Rows, Vectors};

/// Keeps the memory that its descriptor points to. What it can read there never changes once it is shared.
#[derive(Clone)]
pub(crate) struct DeviceIndex {
    pub descriptor: Descriptor,
    pub element: ElementType,
    pub metric: Metric,
    pub precision: Precision,
    pub frame: Arc<Frame>,
    pub limits: Limits,
    /// The slots that the rows, ids, codes and edges have room for.
    pub capacity: usize,
    /// About how many appended rows need wider codes than the index has.
    pub coarse_rows: usize,
    /// The descriptor's entries are these and the hubs.
    pub entries: Arc<[u32]>,
    pub hubs: Hubs,
    /// The rows, if they are not on the device.
    pub host_rows: Option<Arc<HostRows>>,
    pub edges: Arc<DeviceBuffer>,
    pub centre: Option<Arc<DeviceBuffer>>,
    memory: Memory,
}

#[derive(Clone, Default)]
struct Memory {
    rows: Option<Arc<DeviceBuffer>>,
    /// With the spacings and lengths.
    ids_and_codes: Option<Arc<DeviceBuffer>>,
    entries: Option<Arc<DeviceBuffer>>,
}

/// Rows that are their own codes are padded to half lines, and others for 16-byte loads.
pub(crate) fn row_stride(dim: usize, element: ElementType, metric: Metric) -> usize {
    let unit = if Scorer::reads_raw_rows(element, metric) { LINE / 2 } else { 16 };
    (dim * element.bytes()).next_multiple_of(unit)
}

impl DeviceIndex {
    /// The rows where kernels can read them, in the order given, with room for their edges.
    pub fn with_rows(stream: &BuildStream, rows: Vectors<'_>, metric: Metric, on_host: bool) -> Result<Self> {
        let stride = row_stride(rows.dim(), rows.element(), metric);
        let host_rows = on_host.then(|| stream.pin_rows(rows, stride)).transpose()?;
        let index = Self::with_room(stream, rows, rows.len(), metric, host_rows)?;
        if !on_host {
            stream.upload_rows(index.descriptor.rows.data, stride, rows.bytes(), rows.row_bytes())?;
        }
        Ok(index)
    }

    /// Room for `count` rows like `model`, and their edges.
    pub fn with_room(
        stream: &BuildStream,
        model: Vectors<'_>,
        count: usize,
        metric: Metric,
        host_rows: Option<HostRows>,
    ) -> Result<Self> {
        let dim = model.dim();
        let element = model.element();
        let edges = Arc::new(stream.alloc(count * size_of::<List>())?);
        let mut index = Self {
            descriptor: Descriptor {
                rows: DeviceRows::new(0, count, dim, row_stride(dim, element, metric), element),
                edges: edges.address(),
                metric: metric_tag(metric),
                ..Descriptor::default()
            },
            element,
            metric,
            precision: Precision::Floats,
            frame: Arc::default(),
            limits: stream.limits(),
            capacity: count,
            coarse_rows: 0,
            entries: Arc::default(),
            hubs: Hubs::default(),
            host_rows: host_rows.map(Arc::new),
            edges,
            centre: None,
            memory: Memory::default(),
        };
        index.allocate_rows(stream).map(|()| index)
    }

    pub fn allocate_rows(&mut self, stream: &BuildStream) -> Result<()> {
        let rows = &mut self.descriptor.rows;
        rows.data = match &self.host_rows {
            Some(pinned) => pinned.address(),
            None => {
                self.memory.rows.insert(stream.alloc(self.capacity * rows.stride as usize)?.into()).address()
            }
        };
        Ok(())
    }

    pub fn allocate_codes(&mut self, stream: &BuildStream) -> Result<()> {
        let bits = self.scorer().code_bits();
        let values = self.descriptor.row_space.padded_dim as usize;
        let (memory, arrays) = allocate_arena(stream, |arena| {
            let codes = bits.map(|bits| arena.codes(self.capacity, values, bits));
            let lengths = (self.metric == Metric::InnerProduct).then(|| arena.array::<f32>(self.capacity));
            let spacings = arena.array::<f32>(self.capacity);
            (arena.array::<u64>(self.capacity), codes.unwrap_or_default(), spacings, lengths.unwrap_or(0))
        })?;
        let index = &mut self.descriptor;
        (index.ids, index.codes, index.spacings, index.lengths) = arrays;
        self.memory.ids_and_codes = Some(memory.into());
        Ok(())
    }

    /// Some slots from all over the index, and their rows.
    pub fn sample(&self, stream: &BuildStream) -> Result<(Vec<u32>, Rows)> {
        let order = Shuffle::new(self.len(), 0);
        let slots: Vec<u32> = (0..self.len().min(FRAME_SAMPLE)).map(|at| order.row(at, self.len())).collect();
        let mut rows = Rows::zeroed(slots.len(), self.descriptor.rows.dim as usize, self.element)?;
        self.fetch(stream, &slots, rows.bytes_mut()).map(|()| (slots, rows))
    }

    /// Adds what depends on the final order of the rows.
    pub fn complete(&mut self, stream: &BuildStream, ids: &[u64], entries: Vec<u32>) -> Result<()> {
        self.allocate_codes(stream)?;
        let index = self.descriptor;
        if self.scorer().code_bits().is_some() {
            stream.launch(&EncodeRows::all(index.rows, index.row_space, index.codes).launch())?;
        }
        stream.upload(index.ids, cast_slice(ids))?;
        self.set_entries(stream, entries)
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
        let index = &mut self.descriptor;
        let count = starts.len();
        let (memory, arrays) = allocate_arena(stream, |arena| {
            (arena.array::<u32>(count), arena.codes(count, padded_dim(index.rows.dim as usize), 8))
        })?;
        (index.entries, index.entry_codes) = arrays;
        index.entry_count = count as u32;
        self.memory.entries = Some(memory.into());
        self.entries = entries.into();
        stream.upload(index.entries, cast_slice(&starts))?;
        let all = EncodeRows::all(index.rows, index.row_space, index.entry_codes);
        stream.launch(&EncodeRows { chosen: index.entries, count: index.entry_count, ..all }.launch())
    }

    pub fn download(&self, stream: &BuildStream) -> Result<Contents> {
        let index = &self.descriptor;
        let count = self.len();
        Contents::check_room(count, self.row_bytes())?;
        let mut rows = Rows::zeroed(count, index.rows.dim as usize, self.element)?;
        match &self.host_rows {
            Some(pinned) => pinned.read(|row| row, rows.bytes_mut(), self.row_bytes()),
            None => stream.download_rows(
                index.rows.data,
                index.rows.stride as usize,
                rows.bytes_mut(),
                self.row_bytes(),
            )?,
        }
        let mut graph = Graph { edges: vec![0; count * DEGREE], entries: self.entries.to_vec() };
        stream.download(index.edges, cast_slice_mut(&mut graph.edges))?;
        Ok(Contents { rows, ids: self.ids(stream)?, graph })
    }

    pub fn ids(&self, stream: &BuildStream) -> Result<Vec<u64>> {
        let mut ids = vec![0; self.len()];
        stream.download(self.descriptor.ids, cast_slice_mut(&mut ids)).map(|()| ids)
    }

    pub fn fetch(&self, stream: &BuildStream, slots: &[u32], rows: &mut [u8]) -> Result<()> {
        match &self.host_rows {
            Some(pinned) => pinned.read(|row| slots[row] as usize, rows, self.row_bytes()),
            None => gather(stream, self.descriptor.rows, slots, rows, self.row_bytes())?,
        }
        Ok(())
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.descriptor.rows.count as usize
    }

    pub fn entries(&self) -> &[u32] {
        &self.entries
    }

    /// The edges, as an array with a row for each slot.
    pub fn edge_rows(&self) -> DeviceRows {
        DeviceRows { data: self.descriptor.edges, stride: size_of::<List>() as u32, ..self.descriptor.rows }
    }

    pub fn scorer(&self) -> Scorer {
        Scorer::choose(self.element, self.metric, self.precision, self.host_rows.is_some())
    }

    fn row_bytes(&self) -> usize {
        self.descriptor.rows.dim as usize * self.element.bytes()
    }
}

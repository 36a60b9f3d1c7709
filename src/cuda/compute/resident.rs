//! One snapshot of an index in device memory, and its way there from the host and back.

use super::carve::{Carver, allocate};
use super::precision::{self, Precision};
use super::records::{Codes, Descriptor, Rows, metric_tag};
use super::space::{EncodeRows, Frame, Slots, padded_dim};
use super::walk::{LINE, Scorer};
use crate::contents::{Contents, Settings};
use crate::cuda::{DeviceBuffer, HostRows, Limits, Work};
use crate::error::Result;
use crate::graph::{DEGREE, Graph};
use crate::metric::Metric;
use crate::vectors::{self, ElementType, Vectors};

/// Owns the memory that its descriptor points to. It never changes once it is shared.
pub(crate) struct Resident {
    pub(super) descriptor: Descriptor,
    pub(super) element: ElementType,
    pub(super) metric: Metric,
    pub(super) precision: Precision,
    pub(super) limits: Limits,
    /// The rows, if they are not on the device.
    pub(super) host_rows: Option<HostRows>,
    memory: Vec<DeviceBuffer>,
}

/// Rows that are their own codes are padded to half lines, and others for 16-byte loads.
pub(super) fn row_stride(dim: usize, element: ElementType, metric: Metric) -> usize {
    let unit = if Scorer::reads_raw_rows(element, metric) { LINE / 2 } else { 16 };
    (dim * element.bytes()).next_multiple_of(unit)
}

/// What a walk reads beside the rows and edges.
pub(super) fn search_arrays(
    carver: &mut Carver,
    rows: usize,
    dim: usize,
    entries: usize,
    scorer: Scorer,
) -> (u64, u64, Codes, Codes) {
    let codes = scorer.code_bits().map(|bits| carver.codes(rows, padded_dim(dim), bits)).unwrap_or_default();
    (
        carver.array::<u64>(rows),
        carver.array::<u32>(entries),
        carver.codes(entries, padded_dim(dim), 8),
        codes,
    )
}

impl Resident {
    /// Copies a valid index to the device, and derives its codes.
    pub fn upload(work: &Work, contents: &Contents, settings: &Settings, rows_on_host: bool) -> Result<Self> {
        let mut index = Self::with_rows(work, contents.rows.view(), settings.metric, rows_on_host)?;
        work.upload(index.descriptor.edges, bytemuck::cast_slice(&contents.graph.edges))?;
        index.complete(work, &contents.ids, &contents.graph.entries)?;
        Ok(index)
    }

    /// The rows where kernels can read them, in the order given, with room for their edges.
    pub(super) fn with_rows(work: &Work, rows: Vectors<'_>, metric: Metric, on_host: bool) -> Result<Self> {
        let (count, element) = (rows.len(), rows.element());
        let stride = row_stride(rows.dim(), element, metric);
        let host_rows = on_host.then(|| work.pin_rows(rows, stride)).transpose()?;
        let (memory, (on_device, edges)) = allocate(work, |carver| {
            (
                carver.array::<u8>(if on_host { 0 } else { count * stride }),
                carver.array::<u32>(count * DEGREE),
            )
        })?;
        if !on_host {
            work.upload_rows(on_device, stride, rows.bytes(), rows.row_bytes())?;
        }
        let data = host_rows.as_ref().map_or(on_device, HostRows::address);
        let descriptor = Descriptor {
            rows: Rows::new(data, count, rows.dim(), stride, element),
            edges,
            metric: metric_tag(metric),
            ..Descriptor::default()
        };
        let (precision, limits, memory) = (Precision::Floats, work.limits(), vec![memory]);
        let mut index = Self { descriptor, element, metric, precision, limits, host_rows, memory };
        index.fit_coding(work, Slots { rows, order: None })?;
        Ok(index)
    }

    /// Chooses the spaces and the precision from a sample of slots. A build does so again once the rows
    /// are in order, so that it ends with the very codes that a load of its file will derive.
    pub(super) fn fit_coding(&mut self, work: &Work, slots: Slots<'_>) -> Result<()> {
        let frame = Frame::of_rows(slots, self.metric);
        let (centre, space) = frame.upload(work)?;
        self.memory.push(centre);
        (self.descriptor.row_space, self.descriptor.query_space) =
            frame.for_search(space, slots, self.metric);
        self.precision = precision::measure(work, &self.descriptor, slots, &frame, self.metric)?;
        Ok(())
    }

    /// Adds what depends on the final order of the rows, and waits until the snapshot is whole.
    pub(super) fn complete(&mut self, work: &Work, ids: &[u64], entries: &[u32]) -> Result<()> {
        let (scorer, index) = (self.scorer(), &mut self.descriptor);
        let (memory, arrays) = allocate(work, |carver| {
            search_arrays(carver, ids.len(), index.rows.dim as usize, entries.len(), scorer)
        })?;
        self.memory.push(memory);
        (index.ids, index.entries, index.entry_codes, index.codes) = arrays;
        index.entry_count = entries.len() as u32;
        if scorer.code_bits().is_some() {
            work.launch(&EncodeRows::all(index.rows, index.row_space, index.codes).launch())?;
        }
        work.upload(index.ids, bytemuck::cast_slice(ids))?;
        work.upload(index.entries, bytemuck::cast_slice(entries))?;
        let all = EncodeRows::all(index.rows, index.row_space, index.entry_codes);
        work.launch(&EncodeRows { chosen: index.entries, count: index.entry_count, ..all }.launch())?;
        work.finish()
    }

    pub fn download(&self, work: &Work) -> Result<Contents> {
        let index = &self.descriptor;
        let (count, dim) = (index.rows.count as usize, index.rows.dim as usize);
        let mut rows = vectors::Rows::zeroed(count, dim, self.element);
        let mut ids = vec![0; count];
        let mut graph =
            Graph { edges: vec![0; count * DEGREE], entries: vec![0; index.entry_count as usize] };
        let row_bytes = dim * self.element.bytes();
        match &self.host_rows {
            Some(pinned) => pinned.read(rows.bytes_mut(), row_bytes),
            None => {
                work.download_rows(index.rows.data, index.rows.stride as usize, rows.bytes_mut(), row_bytes)?
            }
        }
        work.download(index.ids, bytemuck::cast_slice_mut(&mut ids))?;
        work.download(index.edges, bytemuck::cast_slice_mut(&mut graph.edges))?;
        work.download(index.entries, bytemuck::cast_slice_mut(&mut graph.entries))?;
        Ok(Contents { rows, ids, graph })
    }

    pub fn descriptor(&self) -> Descriptor {
        self.descriptor
    }

    pub(super) fn scorer(&self) -> Scorer {
        Scorer::choose(self.element, self.metric, self.precision, self.host_rows.is_some())
    }
}

//! Gathers the rows of a build where the index will keep them, in the order in which they come.

use std::sync::Arc;

use bytemuck::{bytes_of_mut, cast_slice};

use super::footprint::Footprint;
use crate::cuda::kernels::{ConvertRows, CopyColumns, DeviceRows, Kernel, Launch};
use crate::cuda::runtime::{Budget, BuildStream, Event, Gpu, Priority, StreamRef};
use crate::cuda::storage::{
    Array, DeviceIndex, DeviceVectors, GrowingBuffer, Incoming, RowStore, SlotArray, borrow_arena,
    padded_dim, row_stride,
};
use crate::rows::{HostRows, in_valid_chunks};
use crate::types::{
    Advice, BuildOptions, Error, ErrorKind, Metric, Result, RowHome, RowType, Rows, Stage, Vectors,
};

/// The most that is moved between two reports, or passes through the scratch at once.
const CHUNK_BYTES: usize = 32 << 20;

/// A call that fails leaves it as it was.
pub(crate) struct Spool {
    pub gpu: Arc<Gpu>,
    /// Of the rows so far.
    footprint: Footprint,
    budget: Option<usize>,
    /// Whether its rows only pass through, on their way into an index that is being served.
    is_for_a_write: bool,
    rows: Spooled,
}

enum Spooled {
    Device(GrowingBuffer),
    Host(HostRows),
}

impl Spool {
    pub fn new(gpu: Arc<Gpu>, row_type: RowType, options: &BuildOptions) -> Result<Self> {
        let home = options.placement.row_home()?;
        let rows = match home {
            RowHome::Device => Spooled::Device(GrowingBuffer::new(&BuildStream::begin(&gpu)?, 0)?),
            _ => Spooled::Host(HostRows::new(row_type, &options.placement)?),
        };
        let footprint = Footprint { rows: 0, row_type, metric: options.metric, home };
        Ok(Self { gpu, footprint, budget: options.memory_budget, is_for_a_write: false, rows })
    }

    /// For rows of a write that come from the GPU.
    pub fn for_a_write(gpu: Arc<Gpu>, row_type: RowType, metric: Metric) -> Result<Self> {
        Ok(Self { is_for_a_write: true, ..Self::new(gpu, row_type, &BuildOptions::new(metric))? })
    }

    /// Makes room for `len` rows in all, and no more.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        let gpu = self.gpu.clone();
        self.make_room(&self.begin(&gpu)?, len, true)
    }

    /// Checks the caller's rows, and converts them to the spool's type.
    pub fn push(&mut self, rows: Vectors<'_>, stage: Stage<'_>) -> Result<()> {
        let Footprint { rows: first, row_type, .. } = self.footprint;
        self.push_with(rows.len(), |stream, spooled, room| match spooled {
            Spooled::Host(host) => {
                in_valid_chunks(rows, first, row_type.element, stage, |chunk| host.extend(chunk))
            }
            Spooled::Device(_) if rows.element() != row_type.element => {
                let mut done = 0;
                in_valid_chunks(rows, first, row_type.element, stage, |chunk| {
                    done += chunk.len();
                    Incoming::Host(chunk).copy_to(stream, room.slice(done - chunk.len(), chunk.len()))
                })
            }
            // The GPU checks the values at almost no cost.
            Spooled::Device(_) => {
                let step = row_type.rows_in(CHUNK_BYTES);
                for done in (0..rows.len()).step_by(step) {
                    let chunk = rows.slice(done..rows.len().min(done + step));
                    Incoming::Host(chunk).copy_to(stream, room.slice(done, chunk.len()))?;
                    stage.report_count(done + step, rows.len())?;
                }
                let bad_row = convert(stream, room, DeviceRows::default(), scratch_for(stream, 0)?.1)?;
                bad_row.map_or(Ok(()), |_| rows.check_values_from("row", first))
            }
        })
    }

    /// As [`push`](Self::push), once `after` has done what is queued on it.
    ///
    /// # Safety
    /// `after` is a live stream, and nothing frees or writes the rows until this returns.
    pub unsafe fn push_from_device(
        &mut self,
        rows: DeviceVectors,
        after: usize,
        stage: Stage<'_>,
    ) -> Result<()> {
        let DeviceVectors { address, len, dim, element } = rows;
        let Footprint { rows: first, row_type, .. } = self.footprint;
        let given = RowType { dim, element };
        self.push_with(len, |stream, spooled, room| {
            let context = &stream.gpu.context;
            // SAFETY: the caller keeps the stream alive.
            let (after, capturing) = unsafe { StreamRef::foreign(context, after) }?;
            if capturing {
                let message = "the stream is capturing a CUDA graph, which a build or a write cannot join";
                return Err(Error::new(ErrorKind::Capture, Advice::FixCall, message));
            }
            let address =
                Array::new("rows", address, len * element.units(dim), element.bytes()).check(context)?;
            let ready = Event::new(context)?;
            after.record(&ready).and_then(|()| stream.get().wait(&ready))?;

            let all = DeviceRows::new(address, len, dim, given.bytes(), element);
            let passing = if let Spooled::Host(_) = spooled { room.stride as usize } else { 0 };
            let step = (CHUNK_BYTES / passing.max(32)).min(len);
            let (transit, bad_row) = scratch_for(stream, step * passing)?;
            for done in (0..len).step_by(step) {
                let from = all.slice(done, step.min(len - done));
                let to = room.slice(done, from.count as usize);
                let to = if passing > 0 { DeviceRows { data: transit, ..to } } else { to };
                if let Some(bad) = convert(stream, from, to, bad_row)? {
                    let mut row = Rows::zeroed(1, given)?;
                    stream.download(from.slice(bad, 1).data, row.bytes_mut())?;
                    in_valid_chunks(
                        row.view(),
                        first + done + bad,
                        row_type.element,
                        Stage::unwatched(),
                        |_| Ok(()),
                    )?;
                    return Err(Error::invalid(format!(
                        "row {} changed while it was read",
                        first + done + bad
                    )));
                }
                if let Spooled::Host(host) = spooled {
                    Incoming::Device(to).on_host(stream, row_type, |chunk| host.extend(chunk))?;
                }
                stage.report_count(done + step, len)?;
            }
            Ok(())
        })
    }

    pub fn push_valid(&mut self, rows: Incoming<'_>) -> Result<()> {
        let row_type = self.footprint.row_type;
        self.push_with(rows.len(), |stream, spooled, room| match spooled {
            Spooled::Host(host) => rows.on_host(stream, row_type, |rows| host.extend(rows)),
            Spooled::Device(_) => rows.copy_to(stream, room),
        })
    }

    /// Takes the rows in `slots` of an index whose own have the same type and home.
    pub fn push_stored(&mut self, index: &DeviceIndex, slots: &[u32]) -> Result<()> {
        let width = index.row_type.bytes();
        self.push_with(slots.len(), |stream, spooled, room| match spooled {
            Spooled::Host(host) => host.extend_with(slots.len(), Stage::unwatched(), |first, to| {
                index.fetch(stream, &slots[first..][..to.len() / width], to)
            }),
            Spooled::Device(_) => {
                let sources = borrow_arena(stream, |arena| arena.array::<u32>(slots.len()))?;
                stream.upload(sources, cast_slice(slots))?;
                let rows = CopyColumns::rows(index.descriptor.rows.data, room.data, room.stride, slots.len());
                stream.launch(&CopyColumns { sources, ..rows }.launch())
            }
        })
    }

    /// The rows so far, for as long as the spool lives and takes no more.
    pub fn as_incoming(&self) -> Incoming<'_> {
        match &self.rows {
            Spooled::Device(_) => Incoming::Device(self.on_device(0, self.footprint.rows)),
            Spooled::Host(rows) => {
                Incoming::Host(rows.in_memory(0..rows.len()).ok().expect("a write stages its rows in memory"))
            }
        }
    }

    /// An index of the rows that has nothing else yet. It belongs to `stream`, which gets the budget.
    pub fn into_index(self, stream: &BuildStream) -> Result<DeviceIndex> {
        let Footprint { rows: len, row_type, metric, home } = self.footprint;
        stream.set_budget(self.budget());
        let rows = match self.rows {
            Spooled::Device(buffer) => {
                RowStore::Device(SlotArray::of(buffer.moved_to(stream), len, row_stride(row_type, metric)))
            }
            Spooled::Host(rows) => RowStore::Unmapped(rows.into()),
        };
        DeviceIndex::new(stream, rows, len, row_type, metric, home)
    }

    /// Adds what would fit to a lack of device memory, for an index of `len` rows.
    pub fn adviser(&self, len: usize) -> impl Fn(Error) -> Error + use<> {
        let footprint = Footprint { rows: len, ..self.footprint };
        let room = self.budget.unwrap_or(usize::MAX).min(self.gpu.limits().memory);
        move |error| footprint.advise(error, room)
    }

    pub fn len(&self) -> usize {
        self.footprint.rows
    }

    /// `fill` is given the place on the device for `count` more rows, if they are to stay there.
    fn push_with(
        &mut self,
        count: usize,
        fill: impl FnOnce(&BuildStream, &mut Spooled, DeviceRows) -> Result<()>,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let len = self.len();
        let gpu = self.gpu.clone();
        let stream = self.begin(&gpu)?;
        self.make_room(&stream, len + count, false)?;
        stream.set_budget(self.budget());
        let room = self.on_device(len, count);
        let filled = fill(&stream, &mut self.rows, room).and_then(|()| stream.finish());
        match (&filled, &mut self.rows) {
            (Ok(()), _) => self.footprint.rows += count,
            (Err(_), Spooled::Host(rows)) => rows.truncate(len),
            (Err(_), Spooled::Device(_)) => {}
        }
        filled
    }

    fn begin<'a>(&self, gpu: &'a Gpu) -> Result<BuildStream<'a>> {
        if self.is_for_a_write {
            return BuildStream::beside_searches(gpu, Priority::Raised);
        }
        BuildStream::begin(gpu).inspect(|stream| stream.set_budget(self.budget()))
    }

    fn budget(&self) -> Option<Budget> {
        let held = if let Spooled::Device(buffer) = &self.rows { buffer.len() } else { 0 };
        self.budget.map(|bytes| Budget::new(bytes, held))
    }

    fn make_room(&mut self, stream: &BuildStream, len: usize, is_final: bool) -> Result<()> {
        let advise = self.adviser(len);
        // An index that cannot fit is refused before more of its rows are read.
        let least = Footprint { rows: len, ..self.footprint }.least_index();
        self.budget.map_or(Ok(()), |bytes| Budget::new(bytes, 0).admit(least)).map_err(&advise)?;
        let stride = row_stride(self.footprint.row_type, self.footprint.metric);
        match &mut self.rows {
            Spooled::Device(buffer) => {
                let grown = buffer
                    .reserve(stream, self.footprint.rows * stride, len * stride, is_final)
                    .map_err(advise)?;
                grown.into_iter().for_each(|grown| *buffer = grown);
                Ok(())
            }
            Spooled::Host(rows) if is_final => rows.reserve(len),
            Spooled::Host(_) => Ok(()),
        }
    }

    fn on_device(&self, first: usize, count: usize) -> DeviceRows {
        let Footprint { row_type, metric, .. } = self.footprint;
        let data = if let Spooled::Device(buffer) = &self.rows { buffer.address() } else { 0 };
        DeviceRows::new(data, 0, row_type.dim, row_stride(row_type, metric), row_type.element)
            .slice(first, count)
    }
}

/// Room for `bytes`, and for the number of a row.
fn scratch_for(stream: &BuildStream, bytes: usize) -> Result<(u64, u64)> {
    borrow_arena(stream, |arena| (arena.array::<u8>(bytes), arena.array::<u32>(1)))
}

/// Gives the first row that has a bad value, or one that does not fit.
fn convert(
    stream: &BuildStream,
    from: DeviceRows,
    to: DeviceRows,
    first_bad_row: u64,
) -> Result<Option<usize>> {
    let mut bad_row = u32::MAX;
    stream.fill(first_bad_row, 0xff, size_of::<u32>())?;
    let job = ConvertRows { from, to, first_bad_row };
    stream.launch(&Launch::warps(
        Kernel::ConvertRows,
        from.count as usize,
        padded_dim(from.dim as usize),
        &job,
    ))?;
    stream.download(first_bad_row, bytes_of_mut(&mut bad_row))?;
    Ok((bad_row < from.count).then_some(bad_row as usize))
}

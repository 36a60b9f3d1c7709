//! Builds an index from rows that come in batches.

use std::fmt;

use super::handle::Index;
use super::pools::in_live_pool;
use super::snapshot::Snapshot;
use super::store::{Spool, Target};
use crate::cuda::DeviceVectors;
use crate::graph::{Labels, Settings};
use crate::rows::Columns;
use crate::types::room::reserve;
use crate::types::{
    Attributes, Backend, BuildOptions, ElementType, Error, Metric, Result, RowType, Stage, Vectors,
    check_dim, check_id_count, check_ids, check_len,
};
use crate::util::span;

/// The share of a build's progress that is the coming of its rows.
const GATHERING: f32 = 0.2;

/// Takes the rows of an index a batch at a time, from host or GPU memory, and puts each straight where the index
/// will keep it. The index is the one that [`Index::build`] makes of all the rows at once: how they are split
/// changes nothing, and they may come in any order.
///
/// ```
/// # use warpwalk::{BuildOptions, Builder, Vectors};
/// let mut builder = Builder::new(&BuildOptions::default())?;
/// builder.add(None, Vectors::new(&[0.0f32, 0.0, 1.0, 0.0], 2)?)?;
/// builder.add(None, Vectors::new(&[5.0f32, 5.0], 2)?)?;
/// assert_eq!(builder.finish()?.ids()?, [0, 1, 2]);
/// # Ok::<(), warpwalk::Error>(())
/// ```
///
/// A batch that is refused changes nothing, and errors number the rows from the first batch on.
pub struct Builder {
    options: BuildOptions,
    /// Whether the caller asked for the Hamming distance, and so gives bytes of bits.
    takes_bits: bool,
    target: Target,
    /// Made by the first batch.
    gathered: Option<Gathered>,
    len: usize,
    expected: usize,
}

struct Gathered {
    row_type: RowType,
    spool: Spool,
    ids: Option<Vec<u64>>,
    columns: Columns,
}

impl Builder {
    /// Opens the device that `options` name.
    pub fn new(options: &BuildOptions) -> Result<Self> {
        options.placement.row_home()?;
        match (options.metric, options.element) {
            (Metric::Hamming, Some(element)) => _ = RowType { dim: 1, element }.unpacked()?,
            (_, Some(ElementType::Bit)) => return Err(Error::invalid("rows are bits only under hamming")),
            _ => {}
        }
        Ok(Self::on(Target::open(options.placement.device)?, options))
    }

    pub(crate) fn on(target: Target, options: &BuildOptions) -> Self {
        let takes_bits = options.metric == Metric::Hamming;
        let options = match takes_bits {
            true => BuildOptions { metric: Metric::SquaredL2, element: None, ..options.clone() },
            false => options.clone(),
        };
        Self { options, takes_bits, target, gathered: None, len: 0, expected: 0 }
    }

    /// Says how many rows there will be in all, if that is known before the first batch. An index that cannot fit
    /// is then refused at that batch, and progress is reported from there on. More or fewer rows may still come.
    pub fn expect_rows(&mut self, rows: usize) -> Result<()> {
        check_len(rows).map(|()| self.expected = rows)
    }

    /// Adds a batch. Either all batches have `ids`, or none does, and a row's id is then its number, from 0.
    ///
    /// All have one dimension, and one element type unless the options name an [`element`](BuildOptions::element).
    pub fn add(&mut self, ids: Option<&[u64]>, rows: Vectors<'_>) -> Result<()> {
        self.add_with_attributes(ids, rows, &Attributes::new())
    }

    /// As [`add`](Self::add), for rows that have `attributes`. The first batch settles their names and types.
    pub fn add_with_attributes(
        &mut self,
        ids: Option<&[u64]>,
        rows: Vectors<'_>,
        attributes: &Attributes,
    ) -> Result<()> {
        let _span = span!("gather", rows = rows.len());
        in_live_pool(|| {
            rows.with_bits(self.takes_bits, self.len, |rows| {
                self.gather(ids, attributes, rows.len(), rows.row_type(), |spool, stage| {
                    spool.push(rows, stage)
                })
            })
        })
    }

    /// As [`add_with_attributes`](Self::add_with_attributes), for rows on the builder's GPU. They are read after what is queued on `stream`, a
    /// `CUstream` or `cudaStream_t`, and may be used again when this returns.
    ///
    /// # Safety
    /// `stream` is live, and nothing frees or writes the rows until this returns.
    pub unsafe fn add_from_device(
        &mut self,
        ids: Option<&[u64]>,
        rows: DeviceVectors,
        attributes: &Attributes,
        stream: usize,
    ) -> Result<()> {
        let _span = span!("gather", rows = rows.len);
        check_dim(rows.dim)?;
        let rows = rows.as_bits_if(self.takes_bits)?;
        let row_type = RowType { dim: rows.dim, element: rows.element };
        // SAFETY: the caller's promise is the same.
        self.gather(ids, attributes, rows.len, row_type, |spool, stage| unsafe {
            spool.push_from_device(rows, stream, stage)
        })
    }

    /// Where the index will live.
    pub fn backend(&self) -> Backend {
        self.target.backend()
    }

    /// The number of rows so far.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Builds the index. No two rows may have one id. There must have been a batch, if only an empty one.
    pub fn finish(self) -> Result<Index> {
        let ids = self.gathered.as_ref().and_then(|gathered| gathered.ids.as_deref());
        in_live_pool(|| ids.map_or(Ok(()), |ids| check_ids(ids, self.len)))?;
        self.finish_distinct()
    }

    pub(crate) fn finish_distinct(self) -> Result<Index> {
        let _span = span!("build", rows = self.len);
        let built_on = self.backend();
        let Self { options, gathered, .. } = self;
        let no_batch = || Error::invalid("there was no batch of rows, so their dimension is unknown");
        let Gathered { spool, ids, columns, .. } = gathered.ok_or_else(no_batch)?;
        let stage = options.placement.progress.of("build");
        let labels = Labels { ids: ids.as_deref(), columns: &columns };
        let build = |life| spool.build(labels, &options, life, stage.part(GATHERING, 1.0));
        let snapshot = in_live_pool(|| Snapshot::new(build, built_on))?;
        stage.report(1.0)?;
        let settings = Settings { metric: options.metric, seed: options.seed, tuned: None, built_on };
        Ok(Index::new(snapshot, settings, &options.placement))
    }

    fn gather(
        &mut self,
        ids: Option<&[u64]>,
        attributes: &Attributes,
        count: usize,
        given: RowType,
        push: impl FnOnce(&mut Spool, Stage<'_>) -> Result<()>,
    ) -> Result<()> {
        let first = self.len;
        check_len(first.saturating_add(count))?;
        ids.map_or(Ok(()), |ids| check_id_count(ids, count))?;
        let row_type = RowType { element: self.options.element.unwrap_or(given.element), ..given };
        let mut fresh = None;
        let gathered = match &mut self.gathered {
            Some(_) if first > 0 && count == 0 => return Ok(()),
            // Until there is a row, nothing is settled.
            Some(gathered) if first > 0 => {
                gathered.check(first, row_type, ids.is_some()).map(|()| gathered)?
            }
            _ => {
                let mut spool = self.target.spool(row_type, &self.options)?;
                if count > 0 && self.expected >= count {
                    spool.reserve(self.expected)?;
                }
                fresh.insert(Gathered {
                    row_type,
                    spool,
                    ids: ids.map(|_| Vec::new()),
                    columns: Columns::like(attributes)?,
                })
            }
        };
        gathered.ids.iter_mut().try_for_each(|all| reserve(all, count, "the ids"))?;
        let attributes = gathered.columns.completed(attributes, first, std::iter::repeat_n(None, count))?;
        // SAFETY: they have a slot for each row so far, and the longer clone of a batch that failed was dropped.
        let columns = in_live_pool(|| unsafe { gathered.columns.extended(first, count, &attributes) })?;
        let share = |rows: usize| if self.expected > 0 { rows as f32 / self.expected as f32 } else { 0.0 };
        let stage = self.options.placement.progress.of("build").part(0.0, GATHERING);
        push(&mut gathered.spool, stage.part(share(first), share(first + count)))?;
        gathered.ids.iter_mut().for_each(|all| all.extend(ids.unwrap_or_default()));
        gathered.columns = columns;
        self.gathered = fresh.or(self.gathered.take());
        self.len += count;
        Ok(())
    }
}

impl Gathered {
    /// Whether a batch that starts with row `first` is like those before.
    fn check(&self, first: usize, row_type: RowType, has_ids: bool) -> Result<()> {
        let RowType { dim, element } = row_type.as_given();
        let RowType { dim: earlier_dim, element: earlier_element } = self.row_type.as_given();
        Err(Error::invalid(match () {
            () if dim != earlier_dim => {
                format!("row {first} has dimension {dim}, but earlier rows have {earlier_dim}")
            }
            () if element != earlier_element => {
                format!(
                    "row {first} is {element}, but earlier rows are {earlier_element}: name the type to store"
                )
            }
            () if has_ids && self.ids.is_none() => {
                format!("row {first} has an id, but earlier rows have none")
            }
            () if !has_ids && self.ids.is_some() => format!("row {first} has no id, but earlier rows have"),
            () => return Ok(()),
        }))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Builder({} rows on {})", self.len, self.backend())
    }
}

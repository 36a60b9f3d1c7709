//! The edges in device memory, of which each snapshot has its own view at the cost of the lists that differ.
//!
//! 1. A list lies at its slot's *home*, unless the snapshot's table names a place in the *pool*.
//! 2. A write first moves each list that it will change to the end of the pool, where no snapshot looks, and has a
//!    table of its own.
//! 3. When the pool is full, the lists whose homes no snapshot reads any more go home, and the rest to a new pool.
//!
//! Where a list lies changes no answer.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::arena::borrow_arena;
use super::slot_array::SlotArray;
use crate::cuda::kernels::{CopyColumns, CopyLists, DeviceEdges, Kernel, Launch, ListCopy};
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::graph::{DEGREE, EdgeLists, List, NO_EDGE, distinct};
use crate::types::Result;
use crate::types::room::reserve;
use crate::util::{Paged, SlotSet};

/// The lists that the smallest pool holds.
const LEAST_POOL: usize = if cfg!(test) { 8 } else { 1 << 14 };

/// The most lists that pass through the scratch at once.
const TRANSIT: usize = 1 << 18;

#[derive(Clone)]
pub(crate) struct EdgeStore {
    home: SlotArray,
    pool: Option<Arc<DeviceBuffer>>,
    /// What fills the first `used` places of the pool, oldest first. A slot's list is the last that it has there.
    lots: Paged<Option<Lot>, 64>,
    num_lots: usize,
    used: usize,
    /// For each slot 0, or one past its place in the pool. With the number of slots, and the version that may change it.
    table: Option<(Arc<DeviceBuffer>, usize, u64)>,
    /// The one that is being written, and the oldest that may still be read.
    version: u64,
    oldest: u64,
    /// The slots whose lists this version has changed,
    owned: SlotSet,
    /// and those that it has named since this was last emptied, perhaps repeated.
    pub lately_owned: Vec<u32>,
}

/// Slots whose lists a version moved to the pool together.
#[derive(Clone)]
struct Lot {
    slots: Arc<[u32]>,
    version: u64,
}

impl EdgeStore {
    pub fn new(stream: &BuildStream, slots: usize) -> Result<Self> {
        Ok(Self {
            home: SlotArray::new(stream, slots, size_of::<List>())?,
            pool: None,
            lots: Paged::default(),
            num_lots: 0,
            used: 0,
            table: None,
            version: 0,
            oldest: 0,
            owned: SlotSet::default(),
            lately_owned: Vec::new(),
        })
    }

    /// It holds until the next call that changes this.
    pub fn on_device(&self) -> DeviceEdges {
        let pool = self.pool.as_ref().map_or(0, |pool| pool.address());
        DeviceEdges {
            home: self.home.address(),
            pool,
            ends: self.table.as_ref().map_or(0, |table| table.0.address()),
        }
    }

    pub fn home_mut(&mut self) -> &mut SlotArray {
        &mut self.home
    }

    /// What follows makes `version`. None before `oldest` is still read.
    pub fn begin_version(&mut self, version: u64, oldest: u64) {
        (self.version, self.oldest) = (version, oldest);
    }

    /// Gives the slots whose lists it has changed, rising.
    pub fn end_version(&mut self) -> Vec<u32> {
        self.lately_owned = Vec::new();
        std::mem::take(&mut self.owned).iter().collect()
    }

    /// Fills `to` with the lists from `first` on. It uses the scratch.
    pub fn read_from(&self, stream: &BuildStream, first: usize, to: &mut [u32]) -> Result<()> {
        if self.table.is_none() {
            return stream.download(self.home.address_of(first), cast_slice_mut(to));
        }
        for (first, to) in (first..).step_by(TRANSIT).zip(to.chunks_mut(TRANSIT * DEGREE)) {
            let dense = borrow_arena(stream, |arena| arena.array::<u32>(to.len()))?;
            let count = (to.len() / DEGREE) as u32;
            let job = CopyLists {
                edges: self.on_device(),
                dense,
                first: first as u32,
                count,
                ..CopyLists::default()
            };
            stream.launch(&job.launch())?;
            stream.download(dense, cast_slice_mut(to))?;
        }
        Ok(())
    }

    /// `slots` may come in any order, and more than once. It uses the scratch.
    pub fn read(&self, stream: &BuildStream, slots: Vec<u32>) -> Result<EdgeLists> {
        let slots = distinct(slots);
        let mut edges = Vec::new();
        reserve(&mut edges, slots.len(), "the edges")?;
        // The first touch of its pages takes longer than the copy.
        edges.par_extend(slots.par_iter().with_min_len(1 << 12).map(|_| [NO_EDGE; DEGREE]));
        for (slots, edges) in slots.chunks(TRANSIT).zip(edges.chunks_mut(TRANSIT)) {
            let job = self.job(stream, ListCopy::READ, slots, slots.len())?;
            stream.launch(&job.launch())?;
            stream.download(job.dense, cast_slice_mut(edges))?;
        }
        Ok(EdgeLists { slots, edges })
    }

    /// Changes lists where they lie: those of a build, or those that this version [owns](Self::own). It uses the scratch.
    pub fn write(&self, stream: &BuildStream, slots: &[u32], edges: &[List]) -> Result<()> {
        for (slots, edges) in slots.chunks(TRANSIT).zip(edges.chunks(TRANSIT)) {
            let job = self.job(stream, ListCopy::WRITE, slots, slots.len())?;
            stream.upload(job.dense, cast_slice(edges))?;
            stream.launch(&job.launch())?;
        }
        Ok(())
    }

    /// Moves the lists of `slots`, which rise, to where no snapshot reads them. They stay so until the next such
    /// call. It uses the scratch.
    pub fn own(&mut self, stream: &BuildStream, slots: &[u32]) -> Result<()> {
        if slots.is_empty() {
            return Ok(());
        }
        self.lately_owned.extend(slots);
        self.own_table(stream)?;
        if self.pool.as_ref().is_none_or(|pool| (self.used + slots.len()) * size_of::<List>() > pool.len()) {
            self.evacuate(stream, slots.len())?;
        }
        let lot = Lot { slots: self.owned.insert_all(slots).into(), version: self.version };
        self.move_to_pool(stream, self.on_device(), vec![lot])
    }

    fn own_table(&mut self, stream: &BuildStream) -> Result<()> {
        let slots = self.home.len();
        let (old, kept) = match &self.table {
            Some((_, len, version)) if *len == slots && *version == self.version => return Ok(()),
            Some((old, len, _)) => (old.address(), len * size_of::<u32>()),
            None => (0, 0),
        };
        // Sizes that repeat let the pool hand out the same memory again.
        let bytes = slots * size_of::<u32>();
        let table = stream.alloc(bytes.next_multiple_of((bytes / 16).next_power_of_two().max(256)))?;
        stream.launch(&CopyColumns::bytes(old, table.address(), kept).launch())?;
        stream.fill(table.address() + kept as u64, 0, bytes - kept)?;
        self.table = Some((table.into(), slots, self.version));
        Ok(())
    }

    /// Leaves room in the pool for `wanted` more lists.
    fn evacuate(&mut self, stream: &BuildStream, wanted: usize) -> Result<()> {
        let mut seen = SlotSet::default();
        let (mut homeward, mut staying) = (Vec::new(), Vec::new());
        for Lot { slots, version } in (0..self.num_lots).rev().filter_map(|at| self.lots.get(at)) {
            match seen.insert_all(&slots) {
                current if version <= self.oldest => homeward.extend(current),
                current => staying.push(Lot { slots: current.into(), version }),
            }
        }
        let from = self.on_device();
        let room = (3 * (seen.len() - homeward.len() + wanted) / 2).next_multiple_of(LEAST_POOL);
        let _old = self.pool.replace(stream.alloc(room * size_of::<List>())?.into());
        stream.launch(
            &CopyLists { edges: from, ..self.job(stream, ListCopy::TO_HOME, &homeward, 0)? }.launch(),
        )?;
        (self.lots, self.num_lots, self.used) = (Paged::default(), 0, 0);
        self.move_to_pool(stream, from, staying)
    }

    /// No slot is in two of `lots`.
    fn move_to_pool(&mut self, stream: &BuildStream, from: DeviceEdges, lots: Vec<Lot>) -> Result<()> {
        let slots = Vec::from_iter(lots.iter().map(|lot| &*lot.slots)).concat();
        let first = self.used as u32;
        let dense = self.on_device().pool + (self.used * size_of::<List>()) as u64;
        let job = CopyLists { edges: from, dense, first, ..self.job(stream, ListCopy::TO_POOL, &slots, 0)? };
        stream.launch(&job.launch())?;
        self.used += slots.len();
        for lot in lots.into_iter().filter(|lot| !lot.slots.is_empty()) {
            *self.lots.at_mut(self.num_lots) = Some(lot);
            self.num_lots += 1;
        }
        Ok(())
    }

    /// For `slots`, with room for that many `lists` in the scratch.
    fn job(&self, stream: &BuildStream, kind: ListCopy, slots: &[u32], lists: usize) -> Result<CopyLists> {
        let (listed, dense) =
            borrow_arena(stream, |arena| (arena.array::<u32>(slots.len()), arena.array::<List>(lists)))?;
        stream.upload(listed, cast_slice(slots))?;
        let count = slots.len() as u32;
        Ok(CopyLists { edges: self.on_device(), slots: listed, dense, count, kind, ..CopyLists::default() })
    }
}

impl CopyLists {
    fn launch(&self) -> Launch {
        Launch::threads(Kernel::CopyLists, self.count as usize * DEGREE, self)
    }
}

//! Puts filters in device memory: their programs, and for a scan their lists. Each stays there for as long as it
//! lives, so only its first search pays, and no write makes a program stale.

use std::sync::{Arc, Weak};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::searcher::{Lineage, Searcher};
use crate::cuda::kernels::{
    FilterArgs, Kernel, KeyTest, Launch, OwnFilter, SELECT_THREADS, SLOTS_A_THREAD, Select,
};
use crate::cuda::pipeline::{DeviceFilter, FEW_QUERIES};
use crate::cuda::runtime::{Gpu, Operation, PoolBuffer, StreamGuard};
use crate::search::{
    Branch, Compiled, DeviceCopies, DeviceCopy, KeySet, Keys, Listed, Request, Selection, Subject,
};
use crate::types::room::check_room;
use crate::types::{ElementType, Plan, Result};

/// A larger set has a block of its own, which the programs that name it share.
const SMALL_SET: usize = 1024;

/// A list first gets room for twice its estimate, but no more than this. One that needs more is made again.
const MOST_GUESSED: usize = 1 << 17;

/// Bounds the memory that is guessed at, and a grid's second axis.
const GUESSED_AT_ONCE: usize = 1 << 23;
const LISTS_AT_ONCE: usize = 4096;

/// Memory that any stream may read. Its owner waits for its last use before dropping it.
pub(crate) struct Block {
    buffer: Option<PoolBuffer>,
    lineage: Weak<Lineage>,
    gpu: Arc<Gpu>,
}

impl Block {
    pub fn address(&self) -> u64 {
        self.buffer.as_ref().map_or(0, PoolBuffer::address)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.buffer = None;
        // While its index lives, the pool keeps the memory for the next.
        if self.lineage.strong_count() == 0 {
            self.gpu.pool.trim();
        }
    }
}

/// Uploads on a stream of their own, which wait for no other work. Nothing is kept until they have ended.
pub(crate) struct Uploads<'a> {
    pooled: StreamGuard,
    searcher: &'a Searcher,
    /// Dropped after the stream is waited for.
    blocks: Vec<Arc<Block>>,
    made: Vec<(&'a DeviceCopies, DeviceCopy)>,
}

impl<'a> Uploads<'a> {
    /// The context is entered.
    fn begin(searcher: &'a Searcher) -> Result<Self> {
        let pooled = searcher.gpu.borrow_stream(Operation::Build(None))?;
        Ok(Self { pooled, searcher, blocks: Vec::new(), made: Vec::new() })
    }

    fn allocate(&mut self, bytes: usize) -> Result<Arc<Block>> {
        let Searcher { gpu, lineage, .. } = self.searcher;
        // Even an empty list needs an address.
        let buffer = Some(gpu.pool.alloc(self.pooled.stream.get(), bytes.max(1))?.keep());
        self.blocks.push(Arc::new(Block { buffer, lineage: Arc::downgrade(lineage), gpu: gpu.clone() }));
        Ok(self.blocks[self.blocks.len() - 1].clone())
    }

    /// A block of `bytes`, which `fill` writes once it knows where they will lie.
    fn send(&mut self, bytes: usize, fill: impl FnOnce(&mut Packer<'_>)) -> Result<Arc<Block>> {
        check_room(&[bytes], "the filters")?;
        let block = self.allocate(bytes)?;
        let mut packed = Vec::with_capacity(bytes);
        fill(&mut Packer { start: block.address(), bytes: &mut packed });
        // SAFETY: the driver has read pageable memory by the time it returns.
        unsafe { self.pooled.stream.get().copy_in(block.address(), &packed) }.map(|()| block)
    }

    fn note(&mut self, copies: &'a DeviceCopies, block: &Arc<Block>, address: u64) {
        self.made.push((
            copies,
            DeviceCopy { address, device: self.searcher.device_key(), _block: block.clone() },
        ));
    }

    fn finish(&mut self) -> Result<()> {
        self.pooled.stream.get().synchronize()?;
        self.made.drain(..).for_each(|(copies, copy)| copies.keep(copy));
        Ok(())
    }

    fn send_large_sets(&mut self, filters: &[&'a Compiled]) -> Result<()> {
        for set in filters.iter().flat_map(|filter| sets(filter)).filter(|set| set.len() > SMALL_SET) {
            if set.on_device.address_on(self.searcher.device_key()).is_none() {
                let block = self.send(set_bytes(set), |packer| _ = packer.put_set(set))?;
                self.note(&set.on_device, &block, block.address());
                self.finish()?;
            }
        }
        Ok(())
    }

    /// Gives each one's address.
    fn send_programs(&mut self, filters: &[&'a Compiled]) -> Result<Vec<u64>> {
        self.send_large_sets(filters)?;
        let device = self.searcher.device_key();
        let bytes_of = |filter: &&Compiled| {
            let small = sets(filter).filter(|set| set.len() <= SMALL_SET);
            filter.program.0.len() * size_of::<KeyTest>() + small.map(set_bytes).sum::<usize>()
        };
        let mut addresses = Vec::with_capacity(filters.len());
        let mut tests = Vec::new();
        let block = self.send(filters.iter().map(bytes_of).sum(), |packer| {
            for filter in filters {
                tests.clear();
                tests.extend(filter.program.0.iter().map(|Branch { test: (subject, keys), next }| {
                    let column = match *subject {
                        Subject::Id => 0,
                        Subject::Key(column) | Subject::Tags(column) => 1 + column as u32,
                    };
                    let test = KeyTest { column, if_not: next[0], if_so: next[1], ..KeyTest::default() };
                    match keys {
                        Keys::Between(range) => KeyTest { low: *range.start(), high: *range.end(), ..test },
                        Keys::Among(set) => {
                            let keys =
                                set.on_device.address_on(device).unwrap_or_else(|| packer.put_set(set));
                            let starts = keys + size_of_val(&*set.keys) as u64;
                            KeyTest { keys, starts, buckets: set.starts.len() as u32 - 1, ..test }
                        }
                    }
                }));
                addresses.push(packer.put(&tests));
            }
        })?;
        filters
            .iter()
            .zip(&addresses)
            .for_each(|(filter, &address)| self.note(&filter.on_device, &block, address));
        Ok(addresses)
    }

    fn send_lists(&mut self, lists: &[(&'a Listed, &[u32])]) -> Result<()> {
        let mut addresses = Vec::new();
        let bytes = lists.iter().map(|(_, slots)| size_of_val(*slots).next_multiple_of(8)).sum();
        let block =
            self.send(bytes, |packer| addresses.extend(lists.iter().map(|(_, slots)| packer.put(slots))))?;
        lists
            .iter()
            .zip(addresses)
            .for_each(|((listed, _), address)| self.note(&listed.on_device, &block, address));
        Ok(())
    }

    /// Has the GPU list each selection, from its program, in that much room. Gives those that need more.
    fn select(&mut self, wanted: &[Wanted<'a>]) -> Result<Vec<Wanted<'a>>> {
        let Searcher { device, gpu, .. } = self.searcher;
        let lists = self.allocate(wanted.iter().map(|wanted| wanted.room * size_of::<u32>()).sum())?;
        let mut listed = lists.address();
        let own = Vec::from_iter(wanted.iter().map(|&Wanted { program, room, .. }| {
            let own = OwnFilter { program, listed, count: room as u32, unused: 0 };
            listed += (room * size_of::<u32>()) as u64;
            own
        }));
        let mut counts = vec![0u32; wanted.len()];
        let mut job = Select::default();
        self.send(size_of_val(&*own) + size_of_val(&*counts).next_multiple_of(8), |packer| {
            job = Select {
                filter: FilterArgs { each: packer.put(&own), ..device.live() },
                counts: packer.put(&counts),
            };
        })?;
        let blocks = device.len().div_ceil(SELECT_THREADS * SLOTS_A_THREAD);
        let stream = self.pooled.stream.get();
        gpu.module.launch(
            stream,
            &Launch::new(Kernel::SelectSlots, blocks, SELECT_THREADS, &job).in_parts(own.len()),
        )?;
        let turn = stream.spin_or_sleep();
        // SAFETY: the driver has written pageable memory by the time it returns.
        unsafe { stream.copy_out(cast_slice_mut(&mut counts), job.counts) }?;
        drop(turn);
        self.finish()?;

        let mut again = Vec::new();
        for ((wanted, own), len) in wanted.iter().zip(own).zip(counts.into_iter().map(|count| count as usize))
        {
            if len > wanted.room {
                again.push(Wanted { room: len.min(device.len()), ..*wanted });
                continue;
            }
            let listed = Listed { len, on_host: None, on_device: DeviceCopies::default() };
            listed.on_device.keep(DeviceCopy {
                address: own.listed,
                device: self.searcher.device_key(),
                _block: lists.clone(),
            });
            wanted.selection.listed.get_or_init(|| listed.into());
        }
        Ok(again)
    }
}

#[derive(Clone, Copy)]
struct Wanted<'a> {
    selection: &'a Selection,
    program: u64,
    room: usize,
}

/// Lays arrays out one after another, each on a multiple of 8 bytes.
struct Packer<'a> {
    start: u64,
    bytes: &'a mut Vec<u8>,
}

impl Packer<'_> {
    fn put<T: Pod>(&mut self, values: &[T]) -> u64 {
        let address = self.start + self.bytes.len() as u64;
        self.bytes.extend_from_slice(cast_slice(values));
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        address
    }

    /// Its starts follow its keys.
    fn put_set(&mut self, set: &KeySet) -> u64 {
        let keys = self.put(&set.keys);
        self.put(&set.starts);
        keys
    }
}

fn set_bytes(set: &KeySet) -> usize {
    size_of_val(&*set.keys) + size_of_val(&*set.starts).next_multiple_of(8)
}

fn sets(filter: &Compiled) -> impl Iterator<Item = &KeySet> {
    filter.program.0.iter().filter_map(|branch| match &branch.test.1 {
        Keys::Among(set) => Some(&**set),
        Keys::Between(_) => None,
    })
}

impl Searcher {
    /// Tells its GPU from any other that is open.
    pub fn device_key(&self) -> usize {
        Arc::as_ptr(&self.gpu).addr()
    }

    /// Does for each selection what its first search would: it sends its program and, if it `wants` one, its list.
    pub fn send_filters(&self, selections: &[(&Selection, bool)]) -> Result<()> {
        let device = self.device_key();
        let is_unsent = |copies: &DeviceCopies| copies.address_on(device).is_none();
        let programs = selections.iter().filter_map(|(selection, _)| selection.filter.as_deref());
        let programs = Vec::from_iter(programs.filter(|filter| is_unsent(&filter.on_device)));
        let mut lists = Vec::new();
        let mut unlisted = Vec::new();
        for &(selection, _) in selections.iter().filter(|(_, wants)| *wants) {
            match selection.listed.get() {
                Some(listed) if is_unsent(&listed.on_device) => {
                    lists.extend(listed.on_host.as_deref().map(|slots| (&**listed, slots)))
                }
                Some(_) => {}
                None => unlisted.push(selection),
            }
        }
        if programs.is_empty() && lists.is_empty() && unlisted.is_empty() {
            return Ok(());
        }

        let _entered = self.gpu.context.enter()?;
        let mut uploads = Uploads::begin(self)?;
        if !lists.is_empty() {
            uploads.send_lists(&lists)?;
        }
        let sent = if programs.is_empty() { Vec::new() } else { uploads.send_programs(&programs)? };
        // They are in the order of the selections, so one pass finds each.
        let mut sent = programs.iter().zip(sent);
        let mut wanted = Vec::from_iter(unlisted.into_iter().map(|selection| {
            let program = selection.filter.as_deref().map_or(0, |filter| {
                let just_sent =
                    || sent.find(|(sent, _)| std::ptr::eq(**sent, filter)).map(|(_, address)| address);
                filter.on_device.address_on(device).or_else(just_sent).expect("it was sent")
            });
            Wanted { selection, program, room: (2 * selection.extent.allowed).min(MOST_GUESSED) }
        }));
        if wanted.is_empty() {
            uploads.finish()?;
        }
        while !wanted.is_empty() {
            let mut room = 0;
            let fitting = wanted.iter().take(LISTS_AT_ONCE).take_while(|wanted| {
                room += wanted.room;
                room - wanted.room < GUESSED_AT_ONCE
            });
            let now = Vec::from_iter(wanted.drain(..fitting.count()));
            wanted.extend(uploads.select(&now)?);
        }
        uploads.pooled.mark_idle();
        Ok(())
    }

    /// For a selection that was sent.
    pub fn own_filter(&self, selection: &Selection) -> OwnFilter {
        let device = self.device_key();
        let program = selection.filter.as_ref().and_then(|filter| filter.on_device.address_on(device));
        let listed = selection
            .listed
            .get()
            .and_then(|listed| Some((listed.on_device.address_on(device)?, listed.len)));
        let (listed, count) = listed.unwrap_or_default();
        OwnFilter { program: program.unwrap_or(0), listed, count: count as u32, unused: 0 }
    }

    /// It holds for as long as `selection` lives. A few `queries` that will walk do without a list, which only the scan
    /// of one that gives up could use.
    pub fn filter(
        &self,
        selection: &Selection,
        request: &Request,
        queries: usize,
        element: ElementType,
    ) -> Result<DeviceFilter> {
        let filter = DeviceFilter::of(&self.device, selection.extent);
        let wants_list = selection.is_sparse(&self.device.catalog)
            && (queries > FEW_QUERIES || self.plan_of(request, selection.extent, element) == Plan::Exact);
        if selection.filter.is_none() && !wants_list {
            return Ok(filter);
        }
        self.send_filters(&[(selection, wants_list)])?;
        let OwnFilter { program, listed, count, .. } = self.own_filter(selection);
        let filter = DeviceFilter { args: FilterArgs { program, ..filter.args }, ..filter };
        Ok(if wants_list { filter.with_list(listed, count as usize) } else { filter })
    }

    /// Puts two arrays in a block of their own, and gives where the second starts.
    pub fn send_arrays(&self, first: &[OwnFilter], second: &[u32]) -> Result<(Arc<Block>, u64)> {
        let _entered = self.gpu.context.enter()?;
        let mut uploads = Uploads::begin(self)?;
        let mut address = 0;
        let block = uploads.send(size_of_val(first) + size_of_val(second).next_multiple_of(8), |packer| {
            packer.put(first);
            address = packer.put(second);
        })?;
        uploads.finish().map(|()| uploads.pooled.mark_idle())?;
        Ok((block, address))
    }
}

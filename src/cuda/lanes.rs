//! What an index keeps for each stream that searches it: scratch, and its wait for the descriptor.
//!
//! 1. A lane serves one search at a time. Nobody waits for one: a search that finds none free gets a spare.
//! 2. When a lease ends, either the host has seen its work finish, or the lane's event follows that work.
//! 3. A stream that takes over another's lane first waits for that event, on the GPU.
//! 4. So a lane's event follows every use of the lane, and waiting for them all makes the index idle.

use std::collections::VecDeque;
use std::sync::Arc;

use super::descriptor::Published;
use super::pool::{MemoryPool, PoolBuffer};
use super::stream::{Event, StreamRef};
use crate::error::Result;
use crate::selection::Selection;
use crate::sync::{AtomicU64, Mutex, MutexGuard, Ordering, SegQueue};

const MIB: usize = 1 << 20;

/// The most scratch that a lane holds, and how many such lanes are kept. Large searches fill the GPU
/// on their own, so they lose nothing by sharing a few.
const TIERS: [(usize, usize); 3] = [(MIB, 256), (16 * MIB, 64), (usize::MAX, 8)];

/// Few under test, so that a handful of streams evict each other.
const TEST_LANES: usize = 2;

struct Lane {
    scratch: Option<PoolBuffer>,
    done: Event,
    /// The id of the stream on which `done` was recorded, until the host sees the lane idle.
    busy_on: Option<u64>,
    follows_descriptor: bool,
    /// What queued searches read beside the index, oldest first, each with an event that follows its last.
    held: VecDeque<(Arc<Selection>, Event)>,
}

impl Drop for Lane {
    fn drop(&mut self) {
        if self.busy_on.is_some() {
            self.done.drain();
        }
    }
}

struct Tier {
    most_bytes: usize,
    /// The id of each lane's latest stream: a hint, read without the lock.
    streams: Vec<AtomicU64>,
    /// Only ever tried, never waited for.
    lanes: Vec<Mutex<Option<Lane>>>,
    next_evicted: AtomicU64,
}

impl Tier {
    fn new(most_bytes: usize, lanes: usize) -> Self {
        Self {
            most_bytes,
            streams: (0..lanes).map(|_| AtomicU64::new(u64::MAX)).collect(),
            lanes: (0..lanes).map(|_| Mutex::new(None)).collect(),
            next_evicted: AtomicU64::new(0),
        }
    }

    /// The stream's own place, or else the one that was handed out longest ago.
    fn claim(&self, stream: u64) -> Option<MutexGuard<'_, Option<Lane>>> {
        let places = 0..self.lanes.len();
        let mut own = places.clone().filter(|&at| self.streams[at].load(Ordering::Relaxed) == stream);
        own.find_map(|at| self.lanes[at].try_lock()).or_else(|| {
            places.into_iter().find_map(|_| {
                let at = self.next_evicted.fetch_add(1, Ordering::Relaxed) as usize % self.lanes.len();
                self.lanes[at].try_lock().inspect(|_| self.streams[at].store(stream, Ordering::Relaxed))
            })
        })
    }
}

/// Dropping it waits for every search that leased a lane.
pub(crate) struct Lanes {
    tiers: Vec<Tier>,
    /// Lanes without scratch, no more than there have been searches at one time.
    spares: SegQueue<Lane>,
}

impl Lanes {
    pub fn new() -> Self {
        let tiers = TIERS.map(|(bytes, lanes)| Tier::new(bytes, if cfg!(test) { TEST_LANES } else { lanes }));
        Self { tiers: tiers.into(), spares: SegQueue::new() }
    }

    /// Waits for every search, and frees every lane.
    pub fn clear(&mut self) {
        self.tiers.clear();
        while self.spares.pop().is_some() {}
    }

    /// A lane with `bytes` of scratch, for work on `stream`, whose id is `id`.
    pub fn lease<'a>(
        &'a self,
        pool: &MemoryPool,
        stream: StreamRef<'a>,
        id: u64,
        bytes: usize,
    ) -> Result<Lease<'a>> {
        let mut place =
            self.tiers.iter().find(|tier| bytes <= tier.most_bytes).and_then(|tier| tier.claim(id));
        let kept = place.as_mut().map_or_else(|| self.spares.pop(), |place| place.take());
        let lane = match kept {
            Some(lane) => lane,
            None => Lane {
                scratch: None,
                done: Event::new(stream.context)?,
                busy_on: None,
                follows_descriptor: false,
                held: VecDeque::new(),
            },
        };
        let mut lease = Lease { lane: Some(lane), place, spares: &self.spares, stream, id, unfenced: false };
        if lease.lane().busy_on.is_some_and(|other| other != id) {
            stream.wait(&lease.lane().done)?;
        }
        lease.unfenced = true;
        lease.reserve(pool, bytes)?;
        Ok(lease)
    }
}

pub(crate) struct Lease<'a> {
    lane: Option<Lane>,
    /// Where the lane goes back; a spare has no place.
    place: Option<MutexGuard<'a, Option<Lane>>>,
    spares: &'a SegQueue<Lane>,
    stream: StreamRef<'a>,
    id: u64,
    /// Work may be queued that the lane's event does not follow.
    unfenced: bool,
}

impl Lease<'_> {
    fn lane(&mut self) -> &mut Lane {
        self.lane.as_mut().expect("only Drop takes the lane")
    }

    fn reserve(&mut self, pool: &MemoryPool, bytes: usize) -> Result<()> {
        if bytes > self.lane().scratch.as_ref().map_or(0, PoolBuffer::len) {
            self.free_scratch();
            // Rounding up bounds how often a lane grows.
            let rounded = bytes.next_power_of_two().min(bytes.next_multiple_of(16 * MIB));
            self.lane().scratch = Some(pool.alloc(self.stream, rounded)?.keep());
        }
        Ok(())
    }

    fn free_scratch(&mut self) {
        if let Some(scratch) = self.lane().scratch.take() {
            scratch.free_on(self.stream);
        }
    }

    pub fn scratch(&mut self) -> u64 {
        self.lane().scratch.as_ref().map_or(0, PoolBuffer::address)
    }

    /// Once is enough: each later use of the lane follows this one.
    pub fn follow(&mut self, descriptor: &Published) -> Result<()> {
        if !self.lane().follows_descriptor {
            descriptor.precede(self.stream)?;
            self.lane().follows_descriptor = true;
        }
        Ok(())
    }

    /// Keeps `selection` until the work that `queue` queues has ended, and lets go of earlier ones.
    pub fn holding(
        &mut self,
        selection: Option<&Arc<Selection>>,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let stream = self.stream;
        let held = &mut self.lane().held;
        let is_ours = |held: &Arc<Selection>| selection.is_some_and(|ours| Arc::ptr_eq(ours, held));
        while let Some((oldest, used)) = held.front()
            && !is_ours(oldest)
            && used.is_complete()?
        {
            held.pop_front();
        }
        let Some(selection) = selection else { return queue() };
        let entry = match held.iter().position(|(held, _)| is_ours(held)).and_then(|at| held.remove(at)) {
            Some(entry) => entry,
            None => (selection.clone(), Event::new(stream.context)?),
        };
        held.push_back(entry);
        let mut fence = Fence { stream, event: Some(&held[held.len() - 1].1) };
        queue()?;
        fence.record()
    }

    /// Ends the lease with its work still queued.
    pub fn detach(mut self) -> Result<()> {
        let stream = self.stream;
        let id = self.id;
        stream.record(&self.lane().done)?;
        self.lane().busy_on = Some(id);
        self.unfenced = false;
        Ok(())
    }

    /// Waits for the stream, and ends the lease.
    pub fn finish(self) -> Result<()> {
        self.stream.synchronize().map(|()| self.finish_seen())
    }

    /// Ends the lease, once the host has seen the last thing that its work writes.
    pub fn finish_seen(mut self) {
        self.lane().busy_on = None;
        self.unfenced = false;
    }
}

/// Makes an event follow a stream's work, also when that work is abandoned half way.
struct Fence<'a> {
    stream: StreamRef<'a>,
    event: Option<&'a Event>,
}

impl Fence<'_> {
    fn record(&mut self) -> Result<()> {
        self.event.map_or(Ok(()), |event| self.stream.record(event)).map(|()| self.event = None)
    }
}

impl Drop for Fence<'_> {
    fn drop(&mut self) {
        self.event.inspect(|event| self.stream.fence(event));
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if self.place.is_none() {
            self.free_scratch();
        }
        let Some(mut lane) = self.lane.take() else { return };
        if self.unfenced {
            self.stream.fence(&lane.done);
            lane.busy_on = Some(self.id);
        }
        match &mut self.place {
            Some(place) => **place = Some(lane),
            None => self.spares.push(lane),
        }
    }
}

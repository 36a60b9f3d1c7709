//! What an index keeps for each stream that searches it: scratch, and what its queued searches read.
//!
//! 1. A workspace serves one search at a time. Nobody waits for one: a search that finds none free gets a spare.
//! 2. When a lease ends, either the host has seen its work finish, or the workspace's event follows that work.
//! 3. A stream that takes over another's workspace first waits for that event, on the GPU.
//! 4. So a workspace's event follows every use of the workspace, and waiting for them all makes the index idle.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::cuda::runtime::{Event, Gpu, MemoryPool, PoolBuffer, StreamRef};
use crate::types::Result;
use crate::util::sync::{AtomicU64, Mutex, MutexGuard, Ordering, SegQueue};

const MIB: usize = 1 << 20;

/// The most scratch that a workspace holds, and how many such workspaces are kept. Large searches fill the GPU
/// on their own, so they lose nothing by sharing a few.
const TIERS: [(usize, usize); 3] = [(MIB, 256), (16 * MIB, 64), (usize::MAX, 8)];

/// Few under test, so that a handful of streams evict each other.
const TEST_WORKSPACES: usize = 2;

struct Workspace {
    scratch: Option<PoolBuffer>,
    done: Event,
    /// The id of the stream on which `done` was recorded, until the host sees the workspace idle.
    busy_on: Option<u64>,
    /// Oldest first, each with an event that follows its last search.
    held: VecDeque<(Held, Event)>,
}

/// What a queued search reads: its snapshot, and its filters.
pub(crate) type Held = [Arc<dyn Send + Sync>; 2];

impl Workspace {
    /// Takes out what only searches that have ended held, up to one that is `still_wanted`.
    fn ended(&mut self, still_wanted: impl Fn(&Held) -> bool) -> Result<Vec<(Held, Event)>> {
        let mut count = 0;
        while let Some((held, used)) = self.held.get(count)
            && !still_wanted(held)
            && used.is_complete()?
        {
            count += 1;
        }
        Ok(self.held.drain(..count).collect())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if self.busy_on.is_some() {
            self.done.drain();
        }
    }
}

struct Tier {
    most_bytes: usize,
    /// The id of each workspace's latest stream: a hint, read without the lock.
    streams: Vec<AtomicU64>,
    /// Only ever tried, never waited for.
    workspaces: Vec<Mutex<Option<Workspace>>>,
    next_evicted: AtomicU64,
}

impl Tier {
    fn new(most_bytes: usize, workspaces: usize) -> Self {
        Self {
            most_bytes,
            streams: (0..workspaces).map(|_| AtomicU64::new(u64::MAX)).collect(),
            workspaces: (0..workspaces).map(|_| Mutex::new(None)).collect(),
            next_evicted: AtomicU64::new(0),
        }
    }

    /// The stream's own place, or else the one that was handed out longest ago.
    fn claim(&self, stream: u64) -> Option<MutexGuard<'_, Option<Workspace>>> {
        let places = 0..self.workspaces.len();
        let mut own = places.clone().filter(|&at| self.streams[at].load(Ordering::Relaxed) == stream);
        own.find_map(|at| self.workspaces[at].try_lock()).or_else(|| {
            places.into_iter().find_map(|_| {
                let at = self.next_evicted.fetch_add(1, Ordering::Relaxed) as usize % self.workspaces.len();
                self.workspaces[at].try_lock().inspect(|_| self.streams[at].store(stream, Ordering::Relaxed))
            })
        })
    }
}

/// Dropping it waits for every search that leased a workspace.
pub(crate) struct Workspaces {
    tiers: Vec<Tier>,
    /// Workspaces without scratch, no more than there have been searches at one time.
    spares: SegQueue<Workspace>,
}

impl Workspaces {
    pub fn new() -> Self {
        let tiers = TIERS.map(|(bytes, workspaces)| {
            Tier::new(bytes, if cfg!(test) { TEST_WORKSPACES } else { workspaces })
        });
        Self { tiers: tiers.into(), spares: SegQueue::new() }
    }

    /// Waits for every search, and frees every workspace.
    pub fn clear(&mut self) {
        self.tiers.clear();
        while self.spares.pop().is_some() {}
    }

    /// Frees what ended searches held, in each workspace that is not in use.
    pub fn let_go(&self) -> Result<()> {
        let mut ended = Vec::new();
        for mut place in self.tiers.iter().flat_map(|tier| &tier.workspaces).filter_map(Mutex::try_lock) {
            ended.extend(place.as_mut().map(|workspace| workspace.ended(|_| false)).transpose()?);
        }
        for mut spare in (0..self.spares.len()).map_while(|_| self.spares.pop()) {
            let its_own = spare.ended(|_| false);
            self.spares.push(spare);
            ended.push(its_own?);
        }
        Ok(())
    }

    /// A workspace with `bytes` of scratch, for work on `stream`, whose id is `id`.
    pub fn lease<'a>(
        &'a self,
        gpu: &'a Gpu,
        stream: StreamRef<'a>,
        id: u64,
        bytes: usize,
    ) -> Result<WorkspaceLease<'a>> {
        let mut place =
            self.tiers.iter().find(|tier| bytes <= tier.most_bytes).and_then(|tier| tier.claim(id));
        let kept = place.as_mut().map_or_else(|| self.spares.pop(), |place| place.take());
        let workspace = match kept {
            Some(workspace) => workspace,
            None => Workspace {
                scratch: None,
                done: Event::new(stream.context)?,
                busy_on: None,
                held: VecDeque::new(),
            },
        };
        let mut lease = WorkspaceLease {
            workspace: Some(workspace),
            place,
            spares: &self.spares,
            gpu,
            stream,
            id,
            unfenced: false,
        };
        if lease.workspace().busy_on.is_some_and(|other| other != id) {
            stream.wait(&lease.workspace().done)?;
        }
        lease.unfenced = true;
        lease.reserve(&gpu.pool, bytes)?;
        Ok(lease)
    }
}

pub(crate) struct WorkspaceLease<'a> {
    workspace: Option<Workspace>,
    /// Where the workspace goes back; a spare has no place.
    place: Option<MutexGuard<'a, Option<Workspace>>>,
    spares: &'a SegQueue<Workspace>,
    gpu: &'a Gpu,
    stream: StreamRef<'a>,
    id: u64,
    /// Work may be queued that the workspace's event does not follow.
    unfenced: bool,
}

impl WorkspaceLease<'_> {
    fn workspace(&mut self) -> &mut Workspace {
        self.workspace.as_mut().expect("only Drop takes the workspace")
    }

    fn reserve(&mut self, pool: &MemoryPool, bytes: usize) -> Result<()> {
        if bytes > self.workspace().scratch.as_ref().map_or(0, PoolBuffer::len) {
            self.free_scratch();
            // Rounding up bounds how often a workspace grows.
            let rounded = bytes.next_power_of_two().min(bytes.next_multiple_of(16 * MIB));
            self.workspace().scratch = Some(pool.alloc(self.stream, rounded)?.keep());
        }
        Ok(())
    }

    fn free_scratch(&mut self) {
        if let Some(scratch) = self.workspace().scratch.take() {
            scratch.free_on(self.stream);
        }
    }

    pub fn scratch(&mut self) -> u64 {
        self.workspace().scratch.as_ref().map_or(0, PoolBuffer::address)
    }

    /// Keeps `ours` until the work that `queue` queues has ended, and lets go of what earlier work held.
    pub fn holding(&mut self, ours: Held, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        let (stream, gpu) = (self.stream, self.gpu);
        let is_ours = |held: &Held| held.iter().zip(&ours).all(|(held, ours)| Arc::ptr_eq(held, ours));
        for ([snapshot, _], _) in self.workspace().ended(is_ours)? {
            // Freeing an old snapshot may wait for the GPU, so the next write does that.
            if !Arc::ptr_eq(&snapshot, &ours[0]) {
                gpu.orphans.push(snapshot);
            }
        }
        let held = &mut self.workspace().held;
        let entry = match held.iter().position(|(held, _)| is_ours(held)).and_then(|at| held.remove(at)) {
            Some(entry) => entry,
            None => (ours, Event::new(stream.context)?),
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
        stream.record(&self.workspace().done)?;
        self.workspace().busy_on = Some(id);
        self.unfenced = false;
        Ok(())
    }

    /// Waits for the stream, and ends the lease.
    pub fn finish(self) -> Result<()> {
        self.stream.synchronize().map(|()| self.finish_seen())
    }

    /// Ends the lease, once the host has seen the last thing that its work writes.
    pub fn finish_seen(mut self) {
        self.workspace().busy_on = None;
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

impl Drop for WorkspaceLease<'_> {
    fn drop(&mut self) {
        if self.place.is_none() {
            self.free_scratch();
        }
        let Some(mut workspace) = self.workspace.take() else { return };
        if self.unfenced {
            self.stream.fence(&workspace.done);
            workspace.busy_on = Some(self.id);
        }
        match &mut self.place {
            Some(place) => **place = Some(workspace),
            None => self.spares.push(workspace),
        }
    }
}

//! The simulated driver's objects, threads and queued work.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
#[cfg(not(loom))]
use std::thread;

#[cfg(loom)]
use loom::thread;

use super::echo;
use super::memory::{Memory, Toucher};
use super::order::{Clock, Stamp};
use crate::cuda::driver::{Destructor, Handle};
use crate::cuda::kernels::Kernel;

/// `CU_STREAM_PER_THREAD`.
pub const PER_THREAD: usize = 2;
pub const RELAXED: u32 = 2;
const INVALID_HANDLE: u32 = 400;
const CAPTURE_UNSUPPORTED: u32 = 900;

/// Calls that may make the host wait for the GPU.
pub const WAITS: [&str; 7] = [
    "cuStreamSynchronize",
    "cuEventSynchronize",
    "cuMemAlloc",
    "cuMemFree",
    "cuMemHostAlloc",
    "cuMemFreeHost",
    "a pageable copy",
];

/// With the waits, the calls that ruin any capture unless the calling thread is in relaxed mode.
const BANNED_BY_CAPTURE: [&str; 3] = ["cuEventQuery", "cuMemAllocFromPoolAsync", "cuMemFreeAsync"];

pub type Launch = (Kernel, Vec<u64>);

#[derive(Default)]
pub struct Stream {
    pub id: u64,
    pub clock: Clock,
    pub capture: Option<usize>,
    pub alien: bool,
}

#[derive(Default)]
pub struct Event {
    pub timed: bool,
    pub record: Option<(Stamp, Clock)>,
}

#[derive(Default)]
pub struct Graph {
    pub launches: Vec<Launch>,
    pub objects: Vec<usize>,
    pub ruined: bool,
}

pub enum Object {
    Stream(Stream),
    Event(Event),
    Graph(Graph),
    User { destructor: Destructor, payload: Handle<c_void>, references: u32 },
    Other(&'static str),
}

#[derive(Default)]
pub struct Thread {
    pub contexts: usize,
    pub capture_mode: u32,
    pub visit: u64,
    default_stream: Option<usize>,
}

pub enum Action {
    Nothing,
    Fill { to: u64, byte: u8, len: usize },
    Copy { to: u64, from: u64, len: usize },
    Write { to: u64, bytes: Vec<u8> },
    Kernel(Launch),
}

#[derive(Default)]
pub struct Machine {
    /// Each with whether warpwalk made it.
    objects: BTreeMap<usize, (Object, bool)>,
    threads: HashMap<thread::ThreadId, Thread>,
    queued: Vec<(Stamp, Action)>,
    /// What the host has seen finish.
    pub seen: Clock,
    pub memory: Memory,
    pub counter: u64,
    pub retained: usize,
    /// The pool holds on to memory that it has been given back.
    pub untrimmed: bool,
    pub lacks_pools: bool,
    pub kernel_fault: Option<u32>,
    fault: Option<u32>,
    pub destructors: Vec<(Destructor, Handle<c_void>)>,
    pub log: Vec<&'static str>,
    pub violations: Vec<String>,
}

macro_rules! lookups {
    ($($name:ident: $kind:ident),*) => {$(
        pub fn $name(&mut self, handle: usize) -> Result<&mut $kind, u32> {
            let handle = self.resolve(handle);
            if let Some((Object::$kind(found), _)) = self.objects.get_mut(&handle) {
                return Ok(found);
            }
            self.violations.push(format!("{handle} is not a live {}", stringify!($name)));
            Err(INVALID_HANDLE)
        }
    )*};
}

impl Machine {
    lookups!(stream: Stream, event: Event, graph: Graph);

    fn resolve(&mut self, handle: usize) -> usize {
        if handle == PER_THREAD && self.thread().default_stream.is_none() {
            self.thread().default_stream = Some(self.create_stream(false));
        }
        self.thread().default_stream.filter(|_| handle == PER_THREAD).unwrap_or(handle)
    }

    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(thread::current().id()).or_default()
    }

    pub fn flag(&mut self, violation: impl Into<String>) {
        self.violations.push(violation.into());
    }

    /// The checks that come before every call.
    pub fn admit(&mut self, name: &str) -> Result<(), u32> {
        if self.thread().contexts == 0 && name != "cuInit" && !name.starts_with("cuDevice") {
            self.flag(format!("{name} was called with no context"));
        }
        if self.thread().capture_mode != RELAXED
            && (WAITS.contains(&name) || BANNED_BY_CAPTURE.contains(&name))
        {
            let capturing = |(object, _): &(Object, bool)| match object {
                Object::Stream(stream) => stream.capture,
                _ => None,
            };
            if let Some(graph) = self.objects.values().find_map(capturing) {
                return self.ruin(graph);
            }
        }
        self.health()
    }

    pub fn health(&self) -> Result<(), u32> {
        self.fault.map_or(Ok(()), Err)
    }

    fn ruin(&mut self, graph: usize) -> Result<(), u32> {
        self.graph(graph)?.ruined = true;
        Err(CAPTURE_UNSUPPORTED)
    }

    /// Only launches may be captured: anything else on a capturing stream ruins the capture.
    pub fn eager_stream(&mut self, handle: usize) -> Result<&mut Stream, u32> {
        if let Some(graph) = self.stream(handle)?.capture {
            self.ruin(graph)?;
        }
        self.stream(handle)
    }

    /// Takes the lowest free handle, so that handles are reused at once.
    pub fn create(&mut self, object: Object, ours: bool) -> usize {
        let handle = (16..).find(|handle| !self.objects.contains_key(handle)).unwrap();
        self.objects.insert(handle, (object, ours));
        handle
    }

    pub fn create_stream(&mut self, ours: bool) -> usize {
        self.counter += 1;
        self.create(Object::Stream(Stream { id: self.counter, ..Stream::default() }), ours)
    }

    pub fn destroy(&mut self, handle: usize) -> Result<(), u32> {
        self.objects
            .remove(&handle)
            .map(drop)
            .ok_or(INVALID_HANDLE)
            .inspect_err(|_| self.flag("a double destroy"))
    }

    pub fn references(&mut self, handle: usize) -> Result<&mut u32, u32> {
        match self.objects.get_mut(&handle) {
            Some((Object::User { references, .. }, _)) => Ok(references),
            _ => Err(INVALID_HANDLE),
        }
    }

    pub fn release_user_object(&mut self, handle: usize) -> Result<(), u32> {
        *self.references(handle)? -= 1;
        if *self.references(handle)? == 0
            && let Some((Object::User { destructor, payload, .. }, _)) = self.objects.remove(&handle)
        {
            self.destructors.push((destructor, payload));
        }
        Ok(())
    }

    /// Queues `action`, and lets `touch` declare what it uses.
    pub fn enqueue(
        &mut self,
        stream: usize,
        action: Action,
        touch: impl FnOnce(&mut Memory, Toucher<'_>),
    ) -> Result<(Stamp, Clock), u32> {
        let seen = self.seen.clone();
        let visit = self.thread().visit;
        let stream = self.eager_stream(stream)?;
        stream.clock.join(&seen);
        let stamp = stream.clock.tick(stream.id);
        let clock = stream.clock.clone();
        touch(&mut self.memory, Toucher { stamp, clock: &clock, visit });
        self.queued.push((stamp, action));
        Ok((stamp, clock))
    }

    pub fn launch(&mut self, stream: usize, launch: Launch) -> Result<(), u32> {
        if let Some(graph) = self.stream(stream)?.capture {
            self.graph(graph)?.launches.push(launch);
            return Ok(());
        }
        let argument = launch.1.clone();
        self.enqueue(stream, Action::Kernel(launch), |memory, by| memory.touch_from_kernel(&argument, by))
            .map(drop)
    }

    pub fn has_run(&self, stamp: Stamp) -> bool {
        self.queued.iter().all(|(queued, _)| *queued != stamp)
    }

    /// Runs the work that `until` follows, and no more; or all of it.
    pub fn run(&mut self, until: Option<&Clock>) {
        let is_due = |(stamp, _): &mut (Stamp, Action)| until.is_none_or(|clock| clock.follows(*stamp));
        for (_, action) in self.queued.extract_if(.., is_due) {
            match action {
                Action::Nothing => {}
                Action::Fill { to, byte, len } => self.memory.bytes(to, len).fill(byte),
                Action::Write { to, bytes } => self.memory.bytes(to, bytes.len()).copy_from_slice(&bytes),
                Action::Copy { to, from, len } => {
                    let bytes = self.memory.bytes(from, len).to_vec();
                    self.memory.bytes(to, len).copy_from_slice(&bytes);
                }
                Action::Kernel((kernel, argument)) => {
                    self.fault = self.fault.or(self.kernel_fault.take());
                    echo::run(&mut self.memory, kernel, &argument);
                }
            }
        }
    }

    pub fn wait_for(&mut self, clock: &Clock) -> Result<(), u32> {
        self.run(Some(clock));
        self.seen.join(clock);
        self.health()
    }

    pub fn synchronize(&mut self, stream: usize) -> Result<(), u32> {
        let clock = self.eager_stream(stream)?.clock.clone();
        self.wait_for(&clock)
    }

    pub fn leaks(&self) -> Vec<String> {
        let objects = self.objects.values().filter(|(_, ours)| *ours).map(|(object, _)| match object {
            Object::Stream(_) => "a stream",
            Object::Event(_) => "an event",
            Object::Graph(_) | Object::User { .. } => "a user object",
            Object::Other(name) => name,
        });
        let changed = self.threads.values().any(|thread| thread.contexts > 0 || thread.capture_mode != 0);
        let rest = [
            (changed, "a thread's state"),
            (self.retained > 0, "the context"),
            (self.untrimmed, "pool reserve"),
        ];
        let names = objects.chain(rest.into_iter().filter_map(|(leaked, name)| leaked.then_some(name)));
        let memory =
            self.memory.live().map(|found| format!("{} bytes of {:?} memory", found.len, found.kind));
        names.map(str::to_owned).chain(memory).collect()
    }
}

//! A driver for tests. It runs queued work as late as it may and reuses handles. It flags unordered
//! access, use after free, leaks and ruined captures, and logs every call that makes the host wait.

mod calls;
mod echo;
mod machine;
mod memory;
mod order;

use std::sync::{Arc, Mutex, MutexGuard};

pub(crate) use machine::PER_THREAD;
use machine::{Machine, Object};
pub(crate) use memory::Kind;

use super::driver::status::SUCCESS;

/// What happens in place of a call.
pub(crate) enum Mishap {
    /// The call has no effect, and returns this code.
    Code(u32),
    Panic,
    /// This runs to its end on another thread, and then the call goes ahead.
    Interruption(Box<dyn FnOnce() + Send>),
}

struct Planned {
    /// Only calls of this name count, if there is one.
    name: Option<&'static str>,
    calls_before: usize,
    mishap: Mishap,
}

/// Calls that only change the calling thread's state. They work after a fault too.
const THREAD_CALLS: [&str; 3] = ["cuCtxPushCurrent", "cuCtxPopCurrent", "cuThreadExchangeStreamCaptureMode"];

#[derive(Default)]
pub(crate) struct Simulated {
    machine: Mutex<Machine>,
    planned: Mutex<Vec<Planned>>,
    struck: Mutex<Vec<&'static str>>,
    /// Makes each call on shared state a point at which loom may switch threads.
    #[cfg(loom)]
    switch: crate::util::sync::AtomicU64,
}

impl Simulated {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn without_pools() -> Arc<Self> {
        let driver = Self::new();
        driver.machine().lacks_pools = true;
        driver
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn call(&self, name: &'static str, body: impl FnOnce(&mut Machine) -> Result<(), u32>) -> u32 {
        if name == "cuGetErrorName" {
            return body(&mut self.machine()).err().unwrap_or(SUCCESS);
        }
        #[cfg(loom)]
        if !THREAD_CALLS.contains(&name) {
            self.switch.fetch_add(1, crate::util::sync::Ordering::SeqCst);
        }
        match self.due(name) {
            Some(Mishap::Code(code)) => return code,
            // This skips the panic hook, which would print thousands of messages.
            Some(Mishap::Panic) => std::panic::resume_unwind(Box::new(name)),
            Some(Mishap::Interruption(other)) => std::thread::spawn(other).join().unwrap(),
            None => {}
        }
        let mut machine = self.machine();
        machine.log.push(name);
        let admitted = if THREAD_CALLS.contains(&name) { Ok(()) } else { machine.admit(name) };
        let code = admitted.and_then(|()| body(&mut machine)).err().unwrap_or(SUCCESS);
        drop(machine);
        self.run_destructors();
        code
    }

    fn due(&self, name: &'static str) -> Option<Mishap> {
        let mut planned = self.planned.lock().unwrap();
        let next = planned.first_mut().filter(|next| next.name.is_none_or(|wanted| wanted == name))?;
        if next.calls_before > 0 {
            next.calls_before -= 1;
            return None;
        }
        self.struck.lock().unwrap().push(name);
        Some(planned.remove(0).mishap)
    }

    fn run_destructors(&self) {
        let due = std::mem::take(&mut self.machine().destructors);
        for (destructor, payload) in due {
            let calls = self.machine().log.len();
            // SAFETY: the object's last reference is gone, and this runs once.
            unsafe { destructor(payload.0) };
            let mut machine = self.machine();
            if machine.log.len() != calls {
                machine.flag("a user object's destructor called the driver");
            }
        }
    }

    /// Plans a mishap after `calls_before` more calls, counted from the mishap planned before it.
    pub fn plan(&self, name: Option<&'static str>, calls_before: usize, mishap: Mishap) {
        self.planned.lock().unwrap().push(Planned { name, calls_before, mishap });
    }

    /// Cancels what is still planned, and names the calls that were struck.
    pub fn struck(&self) -> Vec<&'static str> {
        let cancelled = std::mem::take(&mut *self.planned.lock().unwrap());
        drop(cancelled);
        std::mem::take(&mut self.struck.lock().unwrap())
    }

    /// Runs `action` with no planned mishap striking it, or counting its calls.
    pub fn unharmed<T>(&self, action: impl FnOnce() -> T) -> T {
        let planned = std::mem::take(&mut *self.planned.lock().unwrap());
        let result = action();
        *self.planned.lock().unwrap() = planned;
        result
    }

    pub fn is_allocated(&self, address: u64) -> bool {
        self.machine().memory.around(address).is_some_and(|(_, found)| !found.freed)
    }

    /// The next kernel to run faults, and every call from then on returns `code`.
    pub fn fault_next_kernel(&self, code: u32) {
        self.machine().kernel_fault = Some(code);
    }

    /// Lets the GPU finish everything. The host learns nothing from that.
    pub fn run_queued(&self) {
        self.machine().run(None);
    }

    /// The calls that `action` makes.
    pub fn calls_in<T>(&self, action: impl FnOnce() -> T) -> (T, Vec<&'static str>) {
        let first = self.machine().log.len();
        (action(), self.machine().log[first..].to_vec())
    }

    /// Runs `action`, which must not make the host wait for the GPU.
    pub fn without_waiting<T>(&self, action: impl FnOnce() -> T) -> T {
        let (result, calls) = self.calls_in(action);
        let waits: Vec<_> = calls.into_iter().filter(|call| machine::WAITS.contains(call)).collect();
        assert!(waits.is_empty(), "the host waited in {waits:?}");
        result
    }

    /// A stream of the caller's.
    pub fn stream(&self) -> usize {
        self.machine().create_stream(false)
    }

    /// A stream of another context.
    pub fn alien_stream(&self) -> usize {
        let mut machine = self.machine();
        let handle = machine.create_stream(false);
        machine.stream(handle).unwrap().alien = true;
        handle
    }

    pub fn destroy_stream(&self, handle: usize) {
        self.machine().destroy(handle).unwrap();
    }

    pub fn synchronize(&self, stream: usize) {
        self.machine().synchronize(stream).unwrap();
    }

    /// Memory of the caller's, holding `bytes`.
    pub fn memory(&self, kind: Kind, bytes: &[u8]) -> u64 {
        let memory = &mut self.machine().memory;
        let address = memory.allocate(kind, bytes.len(), false).unwrap();
        memory.bytes(address, bytes.len()).copy_from_slice(bytes);
        address
    }

    pub fn read<T: bytemuck::Pod>(&self, address: u64, len: usize) -> Vec<T> {
        bytemuck::pod_collect_to_vec(self.machine().memory.bytes(address, len * size_of::<T>()))
    }

    /// The bytes of device memory that warpwalk holds, and in how many allocations.
    pub fn device_memory(&self) -> (usize, usize) {
        self.machine().memory.held()
    }

    /// The most bytes of it that warpwalk has held since this was last called.
    pub fn take_peak(&self) -> usize {
        std::mem::take(&mut self.machine().memory.peak)
    }

    pub fn set_capacity(&self, bytes: usize) {
        self.machine().memory.capacity = Some(bytes);
    }

    /// Starts a capture in the default, global mode.
    pub fn begin_capture(&self, stream: usize) {
        let mut machine = self.machine();
        let graph = machine.create(Object::Graph(Default::default()), false);
        machine.stream(stream).unwrap().capture = Some(graph);
    }

    /// The graph, unless the capture was ruined.
    pub fn end_capture(&self, stream: usize) -> Option<usize> {
        let mut machine = self.machine();
        let graph = machine.stream(stream).unwrap().capture.take().unwrap();
        (!machine.graph(graph).unwrap().ruined).then_some(graph)
    }

    pub fn replay(&self, graph: usize, stream: usize) {
        let mut machine = self.machine();
        for launch in machine.graph(graph).unwrap().launches.clone() {
            machine.launch(stream, launch).unwrap();
        }
    }

    /// Call this once the graph's replays have been waited for.
    pub fn destroy_graph(&self, graph: usize) {
        let mut machine = self.machine();
        for object in std::mem::take(&mut machine.graph(graph).unwrap().objects) {
            machine.release_user_object(object).unwrap();
        }
        machine.destroy(graph).unwrap();
        drop(machine);
        self.run_destructors();
    }

    pub fn violations(&self) -> Vec<String> {
        let mut machine = self.machine();
        machine.run(None);
        [machine.violations.clone(), machine.memory.violations.clone()].concat()
    }

    /// What warpwalk still holds, and each thread that it did not leave as it found it.
    pub fn leaks(&self) -> Vec<String> {
        self.machine().leaks()
    }
}

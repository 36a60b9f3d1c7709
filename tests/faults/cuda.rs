//! The driver, called directly, as another library in the process would call it.

use std::sync::LazyLock;

pub const CAPTURE_GLOBAL: u32 = 0;
const NON_BLOCKING: u32 = 1;

macro_rules! calls {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        /// # Safety
        /// As `cuda.h` says. Handles are `usize`, and device addresses `u64`.
        #[allow(non_snake_case)]
        #[must_use]
        pub unsafe fn $name($($argument: $type),*) -> u32 {
            // SAFETY: the type is the one in `cuda.h`, and the caller keeps the call's contract.
            unsafe {
                LIBRARY.get::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($name)).unwrap()($($argument),*)
            }
        }
    )*};
}

static LIBRARY: LazyLock<libloading::Library> = LazyLock::new(|| {
    // SAFETY: the driver's initialisers have no preconditions.
    unsafe { libloading::Library::new("libcuda.so.1") }.unwrap()
});

calls! {
    cuInit(flags: u32);
    cuDeviceGet(device: &mut i32, ordinal: i32);
    cuDevicePrimaryCtxRetain(context: &mut usize, device: i32);
    cuCtxSetCurrent(context: usize);
    cuCtxSynchronize();
    cuStreamCreate(stream: &mut usize, flags: u32);
    cuStreamSynchronize(stream: usize);
    cuLaunchHostFunc(stream: usize, function: unsafe extern "C" fn(usize), payload: usize);

    cuMemGetInfo_v2(free: &mut usize, total: &mut usize);
    cuMemAlloc_v2(address: &mut u64, bytes: usize);
    cuMemAllocAsync(address: &mut u64, bytes: usize, stream: usize);
    cuMemHostAlloc(address: &mut u64, bytes: usize, flags: u32);
    cuMemFree_v2(address: u64);
    cuMemcpy(to: u64, from: u64, bytes: usize);
    cuMemsetD8Async(address: u64, byte: u8, bytes: usize, stream: usize);

    cuStreamBeginCapture_v2(stream: usize, mode: u32);
    cuStreamEndCapture(stream: usize, graph: &mut usize);
    cuGraphGetNodes(graph: usize, nodes: *mut usize, count: &mut usize);
    cuGraphNodeGetType(node: usize, kind: &mut u32);
    cuGraphInstantiateWithFlags(runnable: &mut usize, graph: usize, flags: u64);
    cuGraphLaunch(runnable: usize, stream: usize);
    cuGraphDestroy(graph: usize);
    cuGraphExecDestroy(runnable: usize);
}

/// Makes a call that must succeed.
macro_rules! must {
    ($name:ident($($argument:expr),*)) => {
        assert_eq!($crate::cuda::$name($($argument),*), 0, stringify!($name))
    };
}
pub(crate) use must;

/// Makes the first GPU's primary context current on this thread, as the calls below need.
pub fn start() {
    let mut device = 0;
    let mut context = 0;
    // SAFETY: each call takes what the one before gave.
    unsafe {
        must!(cuInit(0));
        must!(cuDeviceGet(&mut device, 0));
        must!(cuDevicePrimaryCtxRetain(&mut context, device));
        must!(cuCtxSetCurrent(context));
    }
}

/// A stream that lives as long as the process.
pub fn stream() -> usize {
    let mut stream = 0;
    // SAFETY: the flag is a valid one.
    unsafe { must!(cuStreamCreate(&mut stream, NON_BLOCKING)) };
    stream
}

/// Plain device memory, or `None` if there is no room.
pub fn try_allocate(bytes: usize) -> Option<u64> {
    let mut address = 0;
    // SAFETY: the call only writes the address.
    match unsafe { cuMemAlloc_v2(&mut address, bytes) } {
        0 => Some(address),
        2 => None,
        code => panic!("cuMemAlloc failed with {code}"),
    }
}

pub fn allocate(bytes: usize) -> u64 {
    try_allocate(bytes).unwrap()
}

pub fn free(address: u64) {
    // SAFETY: the driver checks the address, and the host never reads it.
    unsafe { must!(cuMemFree_v2(address)) };
}

pub fn free_bytes() -> usize {
    let mut free = 0;
    let mut total = 0;
    // SAFETY: the call only writes the two counts.
    unsafe { must!(cuMemGetInfo_v2(&mut free, &mut total)) };
    free
}

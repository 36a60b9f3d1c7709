//! The seam: every driver call that warpwalk makes, as a table that tests replace.
//!
//! Calls return a plain `u32`, and write enums as plain `u32`s: cudarc's enums are closed, so a value
//! from a newer driver would be undefined behaviour.

use std::ffi::{c_char, c_void};

use cudarc::driver::sys;

use crate::types::Result;

/// An opaque driver object.
#[repr(transparent)]
pub(crate) struct Handle<T>(pub *mut T);

// SAFETY: a handle is never dereferenced here, and the driver accepts it from any thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

impl<T> Copy for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

pub(crate) type RawContext = Handle<sys::CUctx_st>;
pub(crate) type RawEvent = Handle<sys::CUevent_st>;
pub(crate) type RawFunction = Handle<sys::CUfunc_st>;
pub(crate) type RawGraph = Handle<sys::CUgraph_st>;
pub(crate) type RawModule = Handle<sys::CUmod_st>;
pub(crate) type RawPool = Handle<sys::CUmemPoolHandle_st>;
pub(crate) type RawStream = Handle<sys::CUstream_st>;
pub(crate) type RawUserObject = Handle<sys::CUuserObject_st>;
pub(crate) type Destructor = unsafe extern "C" fn(*mut c_void);

/// Whether a GPU has virtual memory management. Later headers call it by another name too.
pub(crate) const MAPS_MEMORY: sys::CUdevice_attribute =
    sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED;

/// `CUmemPoolProps`, whose fields in cudarc change with the CUDA version that a program picks.
#[repr(C)]
pub(crate) struct PoolProperties {
    pub allocation_type: u32,
    pub handle_types: u32,
    pub location_type: u32,
    pub device: i32,
    pub unused: [u64; 9],
}

const _: () = assert!(size_of::<PoolProperties>() == size_of::<sys::CUmemPoolProps>());

/// `CUmemAllocationProp`, for the same reason.
#[repr(C)]
pub(crate) struct AllocationProperties {
    pub allocation_type: u32,
    pub handle_types: u32,
    pub location_type: u32,
    pub device: i32,
    pub unused: [u64; 2],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub(crate) struct Access {
    pub location_type: u32,
    pub device: i32,
    pub flags: u32,
}

const _: () = assert!(size_of::<AllocationProperties>() == size_of::<sys::CUmemAllocationProp>());
const _: () = assert!(size_of::<Access>() == size_of::<sys::CUmemAccessDesc>());

macro_rules! calls {
    ($($name:ident $($version:literal)? ($($argument:ident: $type:ty),*);)*) => {
        /// The calls, each with the contract that `cuda.h` gives it.
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub(crate) trait Driver: Send + Sync {
            $(unsafe fn $name(&self, $($argument: $type),*) -> u32;)*
        }

        /// The real driver.
        #[allow(non_snake_case)]
        pub(crate) struct Library {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        impl Library {
            /// Finds every call, or names the first that is missing.
            pub fn resolve(library: &'static libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {$($name: {
                    let symbol = concat!(stringify!($name) $(, $version)?);
                    // SAFETY: the type is the one in `cuda.h`, and the library is never unloaded.
                    *unsafe { library.get(symbol) }.map_err(|_| symbol)?
                },)*})
            }
        }

        impl Driver for Library {
            $(unsafe fn $name(&self, $($argument: $type),*) -> u32 {
                // SAFETY: the caller keeps the call's contract.
                unsafe { (self.$name)($($argument),*) }
            })*
        }
    };
}

calls! {
    cuInit(flags: u32);
    cuGetErrorName(code: u32, name: &mut *const c_char);
    cuDeviceGetCount(count: &mut i32);
    cuDeviceGet(device: &mut i32, ordinal: i32);
    cuDeviceGetAttribute(value: &mut i32, attribute: sys::CUdevice_attribute, device: i32);

    cuDevicePrimaryCtxRetain(context: &mut RawContext, device: i32);
    cuDevicePrimaryCtxRelease "_v2" (device: i32);
    cuCtxPushCurrent "_v2" (context: RawContext);
    cuCtxPopCurrent "_v2" (context: &mut RawContext);
    cuThreadExchangeStreamCaptureMode(mode: &mut u32);

    cuModuleLoadData(module: &mut RawModule, image: *const u8);
    cuModuleUnload(module: RawModule);
    cuModuleGetFunction(function: &mut RawFunction, module: RawModule, name: *const c_char);
    cuFuncGetAttribute(value: &mut i32, attribute: sys::CUfunction_attribute, function: RawFunction);
    cuFuncSetAttribute(function: RawFunction, attribute: sys::CUfunction_attribute, value: i32);
    cuLaunchKernel(
        function: RawFunction, blocks_x: u32, blocks_y: u32, blocks_z: u32,
        threads_x: u32, threads_y: u32, threads_z: u32, shared_bytes: u32,
        stream: RawStream, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );

    cuStreamCreateWithPriority(stream: &mut RawStream, flags: u32, priority: i32);
    cuStreamDestroy "_v2" (stream: RawStream);
    cuStreamGetId(stream: RawStream, id: &mut u64);
    cuStreamGetCtx(stream: RawStream, context: &mut RawContext);
    cuStreamWaitEvent(stream: RawStream, event: RawEvent, flags: u32);
    cuStreamSynchronize(stream: RawStream);

    cuEventCreate(event: &mut RawEvent, flags: u32);
    cuEventDestroy "_v2" (event: RawEvent);
    cuEventRecord(event: RawEvent, stream: RawStream);
    cuEventQuery(event: RawEvent);
    cuEventSynchronize(event: RawEvent);
    cuEventElapsedTime(milliseconds: &mut f32, start: RawEvent, end: RawEvent);

    cuMemGetInfo "_v2" (free: &mut usize, total: &mut usize);
    cuMemAlloc "_v2" (address: &mut u64, bytes: usize);
    cuMemFree "_v2" (address: u64);
    cuMemHostAlloc(pointer: &mut *mut u8, bytes: usize, flags: u32);
    cuMemFreeHost(pointer: *mut u8);
    cuMemHostRegister "_v2" (pointer: *mut u8, bytes: usize, flags: u32);
    cuMemHostGetDevicePointer "_v2" (address: &mut u64, pointer: *mut u8, flags: u32);
    cuMemHostUnregister(pointer: *mut u8);
    cuMemGetAllocationGranularity(bytes: &mut usize, properties: &AllocationProperties, option: u32);
    cuMemAddressReserve(address: &mut u64, bytes: usize, alignment: usize, wanted: u64, flags: u64);
    cuMemAddressFree(address: u64, bytes: usize);
    cuMemCreate(memory: &mut u64, bytes: usize, properties: &AllocationProperties, flags: u64);
    cuMemRelease(memory: u64);
    cuMemMap(address: u64, bytes: usize, offset: usize, memory: u64, flags: u64);
    cuMemUnmap(address: u64, bytes: usize);
    cuMemSetAccess(address: u64, bytes: usize, access: &Access, count: usize);
    cuMemPoolCreate(pool: &mut RawPool, properties: &PoolProperties);
    cuMemPoolSetAttribute(pool: RawPool, attribute: sys::CUmemPool_attribute, value: &mut u64);
    cuMemPoolDestroy(pool: RawPool);
    cuMemPoolTrimTo(pool: RawPool, kept_bytes: usize);
    cuMemAllocFromPoolAsync(address: &mut u64, bytes: usize, pool: RawPool, stream: RawStream);
    cuMemFreeAsync(address: u64, stream: RawStream);
    cuMemsetD8Async(address: u64, byte: u8, bytes: usize, stream: RawStream);
    cuMemcpyHtoDAsync "_v2" (to: u64, from: *const u8, bytes: usize, stream: RawStream);
    cuMemcpyDtoHAsync "_v2" (to: *mut u8, from: u64, bytes: usize, stream: RawStream);
    cuPointerGetAttributes(
        count: u32, attributes: *mut sys::CUpointer_attribute, values: *mut *mut c_void, address: u64
    );

    cuStreamIsCapturing(stream: RawStream, status: &mut u32);
    cuStreamGetCaptureInfo "_v2" (
        stream: RawStream, status: &mut u32, id: *mut u64, graph: &mut RawGraph,
        dependencies: *mut *const sys::CUgraphNode, dependency_count: *mut usize
    );
    cuUserObjectCreate(
        object: &mut RawUserObject, payload: *mut c_void, destructor: Destructor, references: u32, flags: u32
    );
    cuUserObjectRelease(object: RawUserObject, references: u32);
    cuGraphRetainUserObject(graph: RawGraph, object: RawUserObject, references: u32, flags: u32);
}

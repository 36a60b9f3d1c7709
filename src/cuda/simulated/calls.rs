//! What each driver call does to the simulated machine.

use std::ffi::{CStr, c_char, c_void};

use cudarc::driver::sys::{self, CUdevice_attribute, CUfunction_attribute, CUpointer_attribute as Attribute};

use super::Simulated;
use super::machine::{Action, Event, Object};
use super::memory::{Kind, Use};
use crate::cuda::driver::calls::*;
use crate::cuda::driver::status::NOT_READY;
use crate::cuda::kernels::{Kernel, Launch};

const INVALID_VALUE: u32 = 1;
const NOT_SUPPORTED: u32 = 801;
const CONTEXT: usize = 1;
const SHARED_PER_BLOCK: i32 = 227 << 10;
const STATIC_SHARED: i32 = 16;
const GRANULARITY: usize = 4096;

fn handle<T>(number: usize) -> Handle<T> {
    Handle(std::ptr::without_provenance_mut(number))
}

fn require(valid: bool) -> Result<(), u32> {
    if valid { Ok(()) } else { Err(INVALID_VALUE) }
}

macro_rules! simulate {
    ($machine:ident; $($name:ident($($argument:tt: $type:ty),*) $body:block)*) => {
        impl Driver for Simulated {$(
            #[allow(unused_variables)]
            unsafe fn $name(&self, $($argument: $type),*) -> u32 {
                self.call(stringify!($name), |$machine| {
                    $body
                    Ok(())
                })
            }
        )*}
    };
}

simulate! { m;
    cuInit(_: u32) {}
    cuGetErrorName(code: u32, name: &mut *const c_char) {
        *name = match code {
            1 => c"CUDA_ERROR_INVALID_VALUE",
            2 => c"CUDA_ERROR_OUT_OF_MEMORY",
            700 => c"CUDA_ERROR_ILLEGAL_ADDRESS",
            _ => return Err(INVALID_VALUE),
        }
        .as_ptr();
    }
    cuDeviceGetCount(count: &mut i32) { *count = 1 }
    cuDeviceGet(device: &mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetAttribute(value: &mut i32, attribute: CUdevice_attribute, _: i32) {
        *value = match attribute {
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => 4,
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED | MAPS_MEMORY => i32::from(!m.lacks_pools),
            _ => SHARED_PER_BLOCK,
        };
    }

    cuDevicePrimaryCtxRetain(context: &mut RawContext, _: i32) {
        m.retained += 1;
        *context = handle(CONTEXT);
    }
    cuDevicePrimaryCtxRelease(_: i32) { m.retained -= 1 }
    cuCtxPushCurrent(_: RawContext) {
        if m.thread().contexts == 0 {
            m.counter += 1;
            m.thread().visit = m.counter;
        }
        m.thread().contexts += 1;
    }
    cuCtxPopCurrent(_: &mut RawContext) { m.thread().contexts -= 1 }
    cuThreadExchangeStreamCaptureMode(mode: &mut u32) { std::mem::swap(mode, &mut m.thread().capture_mode) }

    cuModuleLoadData(module: &mut RawModule, _: *const u8) {
        *module = handle(m.create(Object::Other("a module"), true));
    }
    cuModuleUnload(module: RawModule) { m.destroy(module.0.addr())? }
    cuModuleGetFunction(function: &mut RawFunction, _: RawModule, name: *const c_char) {
        // SAFETY: the caller passes a string that ends in a zero.
        let name = unsafe { CStr::from_ptr(name) };
        *function = handle(Kernel::ALL.iter().position(|kernel| kernel.name() == name).ok_or(INVALID_VALUE)?);
    }
    cuFuncGetAttribute(value: &mut i32, _: CUfunction_attribute, _: RawFunction) { *value = STATIC_SHARED }
    cuFuncSetAttribute(_: RawFunction, _: CUfunction_attribute, bytes: i32) {
        require(bytes + STATIC_SHARED <= SHARED_PER_BLOCK)?;
    }
    cuLaunchKernel(
        function: RawFunction, x: u32, y: u32, _: u32, threads: u32, _: u32, _: u32, shared_bytes: u32,
        stream: RawStream, arguments: *mut *mut c_void, _: *mut *mut c_void
    ) {
        require(x > 0 && (1..=65_535).contains(&y) && (1..=1024).contains(&threads))?;
        require(shared_bytes as i32 + STATIC_SHARED <= SHARED_PER_BLOCK)?;
        let kernel = Kernel::ALL[function.0.addr()];
        let words = Launch::new(kernel, 1, 1, &0u64).argument.len();
        // SAFETY: the one argument is a whole `Launch::argument`.
        let argument = unsafe { std::slice::from_raw_parts((*arguments).cast::<u64>(), words) };
        m.launch(stream.0.addr(), (kernel, argument.to_vec()))?;
    }

    cuStreamCreateWithPriority(stream: &mut RawStream, flags: u32, _: i32) {
        require(flags == sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)?;
        *stream = handle(m.create_stream(true));
    }
    cuStreamDestroy(stream: RawStream) { m.destroy(stream.0.addr())? }
    cuStreamGetId(stream: RawStream, id: &mut u64) { *id = m.eager_stream(stream.0.addr())?.id }
    cuStreamGetCtx(stream: RawStream, context: &mut RawContext) {
        *context = handle(CONTEXT + usize::from(m.stream(stream.0.addr())?.alien));
    }
    cuStreamWaitEvent(stream: RawStream, event: RawEvent, _: u32) {
        let (_, clock) = m.event(event.0.addr())?.record.clone().unzip();
        m.eager_stream(stream.0.addr())?.clock.join(&clock.unwrap_or_default());
    }
    cuStreamSynchronize(stream: RawStream) { m.synchronize(stream.0.addr())? }

    cuEventCreate(event: &mut RawEvent, flags: u32) {
        *event = handle(m.create(Object::Event(Event { timed: flags & sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 == 0, record: None }), true));
    }
    cuEventDestroy(event: RawEvent) { m.destroy(event.0.addr())? }
    cuEventRecord(event: RawEvent, stream: RawStream) {
        m.event(event.0.addr())?.record = Some(m.enqueue(stream.0.addr(), Action::Nothing, |_, _| {})?);
    }
    cuEventQuery(event: RawEvent) {
        match m.event(event.0.addr())?.record.clone() {
            Some((stamp, _)) if !m.has_run(stamp) => return Err(NOT_READY),
            Some((_, clock)) => m.wait_for(&clock)?,
            None => {}
        }
    }
    cuEventSynchronize(event: RawEvent) {
        let (_, clock) = m.event(event.0.addr())?.record.clone().unzip();
        m.wait_for(&clock.unwrap_or_default())?;
    }
    cuEventElapsedTime(milliseconds: &mut f32, start: RawEvent, end: RawEvent) {
        for event in [start, end] {
            let &mut Event { timed: true, record: Some((stamp, _)) } = m.event(event.0.addr())? else {
                return Err(INVALID_VALUE);
            };
            m.has_run(stamp).then_some(()).ok_or(NOT_READY)?;
        }
        *milliseconds = 250.0;
    }

    cuMemGetInfo(free: &mut usize, total: &mut usize) {
        *free = m.memory.free_bytes();
        *total = *free + m.memory.held().0;
    }
    cuMemAlloc(address: &mut u64, bytes: usize) {
        require(bytes > 0)?;
        *address = m.memory.allocate(Kind::Device, bytes, true)?;
    }
    cuMemFree(address: u64) {
        m.untrimmed |= m.memory.around(address).is_some_and(|(_, found)| found.kind == Kind::Pool);
        m.memory.free(address, &m.seen);
    }
    cuMemHostAlloc(pointer: &mut *mut u8, bytes: usize, _: u32) {
        *pointer = std::ptr::with_exposed_provenance_mut(m.memory.allocate(Kind::Pinned, bytes, true)? as usize);
    }
    cuMemFreeHost(pointer: *mut u8) { m.memory.free(pointer.addr() as u64, &m.seen) }
    cuMemHostRegister(pointer: *mut u8, bytes: usize, _: u32) {
        require(bytes > 0 && m.memory.around(pointer.addr() as u64).is_none())?;
        m.memory.adopt(pointer.expose_provenance() as u64, bytes);
    }
    cuMemHostGetDevicePointer(address: &mut u64, pointer: *mut u8, _: u32) {
        *address = pointer.addr() as u64;
        m.memory.around(*address).ok_or(INVALID_VALUE)?;
    }
    cuMemHostUnregister(pointer: *mut u8) { m.memory.disown(pointer.addr() as u64, &m.seen) }
    cuMemGetAllocationGranularity(bytes: &mut usize, _: &AllocationProperties, _: u32) { *bytes = GRANULARITY }
    cuMemAddressReserve(address: &mut u64, bytes: usize, _: usize, _: u64, _: u64) {
        (!m.lacks_pools).then_some(()).ok_or(NOT_SUPPORTED)?;
        require(bytes.is_multiple_of(GRANULARITY))?;
        *address = m.memory.reserve(bytes);
    }
    cuMemAddressFree(address: u64, _: usize) { m.memory.free_reserved(address, &m.seen) }
    cuMemCreate(memory: &mut u64, bytes: usize, _: &AllocationProperties, _: u64) {
        require(bytes > 0 && bytes.is_multiple_of(GRANULARITY))?;
        m.memory.check_room(bytes)?;
        *memory = m.create(Object::Other("physical memory"), true) as u64;
    }
    cuMemRelease(memory: u64) { m.destroy(memory as usize)? }
    cuMemMap(address: u64, bytes: usize, _: usize, _: u64, _: u64) { require(m.memory.map(address, bytes))? }
    cuMemUnmap(address: u64, bytes: usize) { require(m.memory.unmap(address, bytes, &m.seen))? }
    cuMemSetAccess(address: u64, bytes: usize, _: &Access, _: usize) { require(m.memory.grant(address, bytes))? }
    cuMemPoolCreate(pool: &mut RawPool, _: &PoolProperties) {
        (!m.lacks_pools).then_some(()).ok_or(NOT_SUPPORTED)?;
        *pool = handle(m.create(Object::Other("a pool"), true));
    }
    cuMemPoolSetAttribute(_: RawPool, _: sys::CUmemPool_attribute, _: &mut u64) {}
    cuMemPoolDestroy(pool: RawPool) { m.destroy(pool.0.addr())? }
    cuMemPoolTrimTo(_: RawPool, _: usize) { m.untrimmed = false }
    cuMemAllocFromPoolAsync(address: &mut u64, bytes: usize, _: RawPool, stream: RawStream) {
        require(bytes > 0)?;
        m.eager_stream(stream.0.addr())?;
        *address = m.memory.allocate(Kind::Pool, bytes, true)?;
        m.enqueue(stream.0.addr(), Action::Nothing, |memory, by| memory.touch(*address, by, Use::Write))?;
    }
    cuMemFreeAsync(address: u64, stream: RawStream) {
        m.enqueue(stream.0.addr(), Action::Nothing, |memory, by| memory.free(address, by.clock))?;
    }
    cuMemsetD8Async(to: u64, byte: u8, len: usize, stream: RawStream) {
        m.enqueue(stream.0.addr(), Action::Fill { to, byte, len }, |memory, by| memory.touch(to, by, Use::Write))?;
    }
    cuMemcpyHtoDAsync(to: u64, from: *const u8, len: usize, stream: RawStream) {
        // SAFETY: the caller passes `len` readable bytes.
        let bytes = unsafe { std::slice::from_raw_parts(from, len) };
        let from = from.addr() as u64;
        m.memory.around(to).ok_or(INVALID_VALUE)?;
        m.memory.note_upload(to, bytes, m.lacks_pools);
        let action = if m.memory.around(from).is_some() {
            Action::Copy { to, from, len }
        } else {
            m.log.push("a pageable copy");
            Action::Write { to, bytes: bytes.to_vec() }
        };
        m.enqueue(stream.0.addr(), action, |memory, by| {
            memory.touch(from, by, Use::Read);
            memory.touch(to, by, Use::Write);
        })?;
    }
    cuMemcpyDtoHAsync(target: *mut u8, from: u64, len: usize, stream: RawStream) {
        let to = target.addr() as u64;
        let pinned = m.memory.around(to).is_some();
        let action = if pinned { Action::Copy { to, from, len } } else { Action::Nothing };
        m.enqueue(stream.0.addr(), action, |memory, by| {
            memory.touch(from, by, Use::Read);
            memory.touch(to, by, Use::Write);
        })?;
        if !pinned {
            m.log.push("a pageable copy");
            m.synchronize(stream.0.addr())?;
            // SAFETY: the caller passes `len` writable bytes.
            unsafe { std::slice::from_raw_parts_mut(target, len) }.copy_from_slice(m.memory.bytes(from, len));
        }
    }
    cuPointerGetAttributes(count: u32, names: *mut Attribute, values: *mut *mut c_void, address: u64) {
        let Some((start, found)) = m.memory.around(address) else { return Ok(()) };
        for at in 0..count as usize {
            // SAFETY: the caller passes `count` names, and for each a place of the attribute's size.
            unsafe {
                let narrow = (*values.add(at)).cast::<u32>();
                let wide = (*values.add(at)).cast::<u64>();
                match *names.add(at) {
                    Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => *narrow = 1 + u32::from(found.kind != Kind::Pinned),
                    Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED => *narrow = (found.kind == Kind::Managed).into(),
                    Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => *narrow = (found.kind == Kind::OtherDevice).into(),
                    Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => *wide = address,
                    Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => *wide = start,
                    Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => *wide = found.len as u64,
                    _ => return Err(INVALID_VALUE),
                }
            }
        }
    }

    cuStreamIsCapturing(stream: RawStream, status: &mut u32) {
        *status = m.stream(stream.0.addr())?.capture.is_some().into();
    }
    cuStreamGetCaptureInfo(
        stream: RawStream, status: &mut u32, _: *mut u64, graph: &mut RawGraph,
        _: *mut *const sys::CUgraphNode, _: *mut usize
    ) {
        let capture = m.stream(stream.0.addr())?.capture.ok_or(INVALID_VALUE)?;
        *status = 1 + u32::from(m.graph(capture)?.ruined);
        *graph = handle(capture);
    }
    cuUserObjectCreate(
        object: &mut RawUserObject, payload: *mut c_void, destructor: Destructor, references: u32, _: u32
    ) {
        *object = handle(m.create(Object::User { destructor, payload: Handle(payload), references }, true));
    }
    cuUserObjectRelease(object: RawUserObject, _: u32) { m.release_user_object(object.0.addr())? }
    cuGraphRetainUserObject(graph: RawGraph, object: RawUserObject, _: u32, _: u32) {
        *m.references(object.0.addr())? += 1;
        m.graph(graph.0.addr())?.objects.push(object.0.addr());
    }
}

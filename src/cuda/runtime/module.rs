//! The kernel image, loaded on one GPU.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MAX_DYNAMIC_SHARED,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as STATIC_SHARED,
};

use super::context::{Context, call};
use super::stream::StreamRef;
use crate::cuda::driver::{Handle, RawFunction, RawModule};
use crate::cuda::kernels::{Kernel, Launch, image};
use crate::types::{Error, Result};

pub(crate) struct Module {
    context: Arc<Context>,
    raw: RawModule,
    functions: Vec<RawFunction>,
    sync_launches: bool,
}

impl Module {
    /// Loads every kernel now: a lazy load at the first launch may synchronise the whole context.
    pub fn load(context: &Arc<Context>, shared_per_block: usize, sync_launches: bool) -> Result<Self> {
        let mut raw = Handle::NULL;
        // SAFETY: the image is a whole, aligned fatbin.
        unsafe { call!(context, cuModuleLoadData(&mut raw, image().as_ptr())) }?;
        let mut module = Self { context: context.clone(), raw, functions: Vec::new(), sync_launches };
        for &kernel in Kernel::ALL {
            let function = module.function(kernel, shared_per_block).map_err(|error| blame(kernel, error))?;
            module.functions.push(function);
        }
        Ok(module)
    }

    fn function(&self, kernel: Kernel, shared_per_block: usize) -> Result<RawFunction> {
        let context = &self.context;
        let mut function = Handle::NULL;
        let mut fixed = 0;
        // SAFETY: the module is live, and the name ends in a zero.
        unsafe {
            call!(context, cuModuleGetFunction(&mut function, self.raw, kernel.name().as_ptr()))?;
            call!(context, cuFuncGetAttribute(&mut fixed, STATIC_SHARED, function))?;
            call!(
                context,
                cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, shared_per_block as i32 - fixed)
            )?;
        }
        Ok(function)
    }

    /// Queues a launch. Under the debug switch it runs alone on its stream, and is timed.
    pub fn launch(&self, stream: StreamRef<'_>, launch: &Launch) -> Result<()> {
        if !self.sync_launches {
            return self.enqueue(stream, launch);
        }
        stream.synchronize()?;
        let start = Instant::now();
        self.enqueue(stream, launch)?;
        stream.synchronize().map_err(|error| blame(launch.kernel, error))?;
        let micros = start.elapsed().as_micros() as u64;
        tracing::info!(kernel = &*launch.kernel.name().to_string_lossy(), micros, "launch");
        Ok(())
    }

    pub fn launch_all(&self, stream: StreamRef<'_>, launches: &[Launch]) -> Result<()> {
        launches.iter().try_for_each(|launch| self.launch(stream, launch))
    }

    /// Queues a launch and never waits, so it is safe under capture. An empty grid does nothing.
    pub fn enqueue(&self, stream: StreamRef<'_>, launch: &Launch) -> Result<()> {
        let &Launch { kernel, blocks: [x, y], threads, shared_bytes, ref argument } = launch;
        if x == 0 || y == 0 {
            return Ok(());
        }
        let function = self.functions[kernel as usize];
        let stream = stream.raw();
        let mut arguments = [argument.as_ptr().cast_mut().cast()];
        let arguments = arguments.as_mut_ptr();
        let extra = std::ptr::null_mut();
        // SAFETY: every kernel takes one struct, which the driver copies from `argument` before it returns.
        unsafe {
            call!(
                self.context,
                cuLaunchKernel(function, x, y, 1, threads, 1, 1, shared_bytes, stream, arguments, extra)
            )
        }
        .map_err(|error| blame(kernel, error))
    }
}

fn blame(kernel: Kernel, error: Error) -> Error {
    error.noting(format_args!("noticed at kernel {:?}", kernel.name()))
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: whatever launches a kernel keeps the `Gpu` alive until the kernel has ended.
        self.context.release(|| unsafe { call!(self.context, cuModuleUnload(self.raw)) });
    }
}

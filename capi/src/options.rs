//! What a caller may choose when building and loading.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::path::PathBuf;

use warpwalk::{BuildOptions, Device, ElementType, LoadOptions, Metric};

use crate::arguments::{constant, given, make, path, text};
use crate::error::{Error, free, guard};
use crate::rows::Element;

/// How to build an index, and where it lives. A load ignores the metric, seed, element and memory budget.
#[derive(Default)]
pub struct Options {
    metric: Metric,
    seed: u64,
    element: Option<ElementType>,
    memory_budget: Option<usize>,
    device: Device,
    keep_host_copy: bool,
    rows_on_host: bool,
    rows_on_disk: bool,
    temp_dir: Option<PathBuf>,
    progress: Option<(unsafe extern "C" fn(*mut c_void, f32), Context)>,
    cancel_when: Option<(unsafe extern "C" fn(*mut c_void) -> bool, Context)>,
}

/// The pointer that a callback is given back.
#[derive(Clone, Copy)]
struct Context(*mut c_void);

// SAFETY: only the callback looks behind it, and the header says that any threads may call that at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// A closure that named the field would capture the bare pointer, which is not `Send`.
    fn get(self) -> *mut c_void {
        self.0
    }
}

/// Applies what `BuildOptions` and `LoadOptions` have in common, which no trait names.
macro_rules! placed {
    ($from:expr, $to:expr) => {{
        let mut to = $to
            .device($from.device)
            .keep_host_copy($from.keep_host_copy)
            .rows_on_host($from.rows_on_host)
            .rows_on_disk($from.rows_on_disk);
        if let Some(folder) = &$from.temp_dir {
            to = to.temp_dir(folder);
        }
        if let Some((report, context)) = $from.progress {
            // SAFETY: the header's contract.
            to = to.progress(move |share| unsafe { report(context.get(), share) });
        }
        if let Some((stop, context)) = $from.cancel_when {
            // SAFETY: the header's contract.
            to = to.cancel_when(move || unsafe { stop(context.get()) });
        }
        to
    }};
}

impl Options {
    pub fn for_build(&self) -> BuildOptions {
        let mut options = placed!(self, BuildOptions::new(self.metric).seed(self.seed));
        if let Some(element) = self.element {
            options = options.element(element);
        }
        if let Some(bytes) = self.memory_budget {
            options = options.memory_budget(bytes);
        }
        options
    }

    pub fn for_load(&self) -> LoadOptions {
        placed!(self, LoadOptions::new())
    }
}

/// Makes options with the metric "l2" and the device "auto".
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_new(out: Option<&mut MaybeUninit<*mut Options>>) -> Option<Box<Error>> {
    make(out, || Ok(Options::default()))
}

/// "auto", "cpu", "cuda" or "cuda:N". "auto" is the first GPU, or the CPU on a host that has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_options_set_device(
    options: Option<&mut Options>,
    device: *const c_char,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        given(options, "options")?.device = unsafe { text(device, "device") }?.parse()?;
        Ok(())
    })
}

/// A metric by its name: "l2", "cosine", "ip" or "hamming". Smaller is nearer under every one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_options_set_metric(
    options: Option<&mut Options>,
    metric: *const c_char,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        given(options, "options")?.metric = unsafe { text(metric, "metric") }?.parse()?;
        Ok(())
    })
}

/// Seeds the build's random choices. The default is 0.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_set_seed(options: Option<&mut Options>, seed: u64) -> Option<Box<Error>> {
    guard(|| {
        given(options, "options")?.seed = seed;
        Ok(())
    })
}

/// The WarpwalkElement in which rows are stored, if not their own.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_set_element(
    options: Option<&mut Options>,
    element: u32,
) -> Option<Box<Error>> {
    guard(|| {
        given(options, "options")?.element = Some(constant::<Element>(element, "element")?.type_and_size().0);
        Ok(())
    })
}

/// The most GPU memory that a build may hold at once. The default is what is free.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_set_memory_budget(
    options: Option<&mut Options>,
    bytes: usize,
) -> Option<Box<Error>> {
    guard(|| {
        given(options, "options")?.memory_budget = Some(bytes);
        Ok(())
    })
}

/// Keeps a GPU index in host memory too, so that it can be saved or copied after a fault of the device.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_set_keep_host_copy(
    options: Option<&mut Options>,
    keep: bool,
) -> Option<Box<Error>> {
    guard(|| {
        given(options, "options")?.keep_host_copy = keep;
        Ok(())
    })
}

/// Keeps the full rows of a GPU index in page-locked host memory.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_set_rows_on_host(
    options: Option<&mut Options>,
    on_host: bool,
) -> Option<Box<Error>> {
    guard(|| {
        given(options, "options")?.rows_on_host = on_host;
        Ok(())
    })
}

/// Leaves the full rows in a file. Such an index takes no search on a stream.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_set_rows_on_disk(
    options: Option<&mut Options>,
    on_disk: bool,
) -> Option<Box<Error>> {
    guard(|| {
        given(options, "options")?.rows_on_disk = on_disk;
        Ok(())
    })
}

/// Where rows on disk are kept while they are in no index file. The default is $TMPDIR, or /tmp.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_options_set_temp_dir(
    options: Option<&mut Options>,
    folder: *const c_char,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        given(options, "options")?.temp_dir = Some(unsafe { path(folder, "folder") }?.into());
        Ok(())
    })
}

/// Calls `report` now and then with the share of a build or a load that is done, from 0 to 1.
///
/// Any threads may call it at once, and it must return: no exception or longjmp may leave it. `context` may be
/// NULL, and must outlive each call and builder that these options are given to.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_set_progress(
    options: Option<&mut Options>,
    report: Option<unsafe extern "C" fn(context: *mut c_void, share: f32)>,
    context: *mut c_void,
) -> Option<Box<Error>> {
    guard(|| {
        given(options, "options")?.progress = Some((given(report, "report")?, Context(context)));
        Ok(())
    })
}

/// Calls `stop` now and then, and ends a build or a load with WARPWALK_KIND_CANCELLED once it returns true.
/// The rules of warpwalk_options_set_progress apply.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_set_cancel_when(
    options: Option<&mut Options>,
    stop: Option<unsafe extern "C" fn(context: *mut c_void) -> bool>,
    context: *mut c_void,
) -> Option<Box<Error>> {
    guard(|| {
        given(options, "options")?.cancel_when = Some((given(stop, "stop")?, Context(context)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_options_free(options: Option<Box<Options>>) {
    free(options);
}

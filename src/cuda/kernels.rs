//! The embedded kernel image, and a launch of one of its kernels.

use std::ffi::CStr;

#[repr(C, align(64))]
struct Aligned<T: ?Sized>(T);

static ALIGNED_IMAGE: &Aligned<[u8]> = &Aligned(*include_bytes!("../../kernels/warpwalk.fatbin"));

/// The fatbin that `kernels/build.sh` makes.
pub(crate) fn image() -> &'static [u8] {
    &ALIGNED_IMAGE.0
}

macro_rules! kernels {
    ($($kernel:ident = $name:literal,)*) => {
        /// A kernel of the image. `kernel as usize` is its place in [`Kernel::ALL`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Kernel { $($kernel),* }

        impl Kernel {
            pub const ALL: &[Self] = &[$(Self::$kernel),*];

            pub fn name(self) -> &'static CStr {
                match self { $(Self::$kernel => $name),* }
            }
        }
    };
}

kernels! {
    EncodeRows = c"encode_rows",
    EncodeQueries = c"encode_queries",
    EncodeChunk = c"encode_chunk",
    AverageCells = c"average_cells",
    NearestCentres = c"nearest_centres",
    CountProbes = c"count_probes",
    SumProbes = c"sum_probes",
    SortProbes = c"sort_probes",
    NearestInCells = c"nearest_in_cells",
    SelectNearest = c"select_nearest",
    PruneBytes = c"prune_bytes",
    PruneFloats = c"prune_floats",
    CopyColumns = c"copy_columns",
    Spread = c"spread",
    Adopt = c"adopt",
    Shortlist = c"shortlist",
    Rescore = c"rescore",
    ChooseEntries = c"choose_entries",
    OrderQueries = c"order_queries",
    WarpWalkUnsigned128 = c"warp_walk_unsigned_128",
    WarpWalkUnsigned192 = c"warp_walk_unsigned_192",
    WarpWalkSigned128 = c"warp_walk_signed_128",
    WarpWalkSigned192 = c"warp_walk_signed_192",
    WarpWalkNibbles128 = c"warp_walk_nibbles_128",
    WarpWalkNibbles192 = c"warp_walk_nibbles_192",
    WarpWalkNibbles384 = c"warp_walk_nibbles_384",
    WarpWalkBytes = c"warp_walk_bytes",
    WarpWalkRows = c"warp_walk_rows",
    BlockWalkUnsigned128 = c"block_walk_unsigned_128",
    BlockWalkUnsigned192 = c"block_walk_unsigned_192",
    BlockWalkSigned128 = c"block_walk_signed_128",
    BlockWalkSigned192 = c"block_walk_signed_192",
    BlockWalkNibbles128 = c"block_walk_nibbles_128",
    BlockWalkNibbles192 = c"block_walk_nibbles_192",
    BlockWalkNibbles384 = c"block_walk_nibbles_384",
    BlockWalkBytes = c"block_walk_bytes",
    BlockWalkRows = c"block_walk_rows",
}

const MAX_ARGUMENT_WORDS: usize = 28;

/// One launch. Every kernel takes a single struct by value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub kernel: Kernel,
    pub blocks: [u32; 2],
    pub threads: u32,
    pub shared_bytes: u32,
    /// The struct, padded with zeros.
    pub argument: [u64; MAX_ARGUMENT_WORDS],
}

impl Launch {
    pub fn new<T: bytemuck::Pod>(kernel: Kernel, blocks: usize, threads: usize, argument: &T) -> Self {
        const { assert!(size_of::<T>() <= MAX_ARGUMENT_WORDS * 8) };
        let mut words = [0; MAX_ARGUMENT_WORDS];
        bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(argument));
        Self { kernel, blocks: [blocks as u32, 1], threads: threads as u32, shared_bytes: 0, argument: words }
    }

    /// A thread for each of `items`.
    pub fn threads<T: bytemuck::Pod>(kernel: Kernel, items: usize, argument: &T) -> Self {
        Self::new(kernel, items.div_ceil(256), 256, argument)
    }

    /// A warp for each of `items`, each with `shared_words` of shared memory.
    pub fn warps<T: bytemuck::Pod>(kernel: Kernel, items: usize, shared_words: usize, argument: &T) -> Self {
        let warps = (8192 / shared_words).clamp(1, 4);
        Self::new(kernel, items.div_ceil(warps), warps * 32, argument).with_shared(warps * shared_words * 4)
    }

    pub fn with_shared(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes as u32, ..self }
    }

    /// Repeats the blocks along the grid's second axis.
    pub fn in_parts(self, parts: usize) -> Self {
        Self { blocks: [self.blocks[0], parts as u32], ..self }
    }
}

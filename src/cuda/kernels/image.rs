//! The embedded kernel image, and the kernels in it.

use std::ffi::CStr;

#[repr(C, align(64))]
struct Aligned<T: ?Sized>(T);

static ALIGNED_IMAGE: &Aligned<[u8]> = &Aligned(*include_bytes!("../../../kernels/warpwalk.fatbin"));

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
    ConvertRows = c"convert_rows",
    ProjectPoints = c"project_points",
    RoundPoints = c"round_points",
    Multiply = c"multiply",
    NormaliseEach = c"normalise_each",
    Orthonormalise = c"orthonormalise",
    AverageCells = c"average_cells",
    NearestCentres = c"nearest_centres",
    CountProbes = c"count_probes",
    SumProbes = c"sum_probes",
    SortProbes = c"sort_probes",
    NearestInCells = c"nearest_in_cells",
    SelectNearest = c"select_nearest",
    PruneBytes = c"prune_bytes",
    PruneFloats = c"prune_floats",
    RecordIncoming = c"record_incoming",
    CopyColumns = c"copy_columns",
    CopyWords = c"copy_words",
    CopyLists = c"copy_lists",
    Bypass = c"bypass",
    SelectSlots = c"select_slots",
    GatherPart = c"gather_part",
    ScatterPart = c"scatter_part",
    BfsLevel = c"bfs_level",
    FindDetours = c"find_detours",
    AddReverseEdges = c"add_reverse_edges",
    SurveyRows = c"survey_rows",
    SurveyCodes = c"survey_codes",
    ScanRaw = c"scan_raw",
    ScanBits = c"scan_bits",
    ScanNibbles = c"scan_nibbles",
    ScanBytes = c"scan_bytes",
    CountGivenUp = c"count_given_up",
    Shortlist = c"shortlist",
    Rescore = c"rescore",
    ChooseEntries = c"choose_entries",
    ChooseEntriesByBits = c"choose_entries_by_bits",
    OrderQueries = c"order_queries",
    WarpWalkUnsigned128 = c"warp_walk_unsigned_128",
    WarpWalkRaw64 = c"warp_walk_raw_64",
    WarpWalkRaw128 = c"warp_walk_raw_128",
    WarpWalkRaw192 = c"warp_walk_raw_192",
    WarpWalkBits192 = c"warp_walk_bits_192",
    WarpWalkNibbles128 = c"warp_walk_nibbles_128",
    WarpWalkNibbles192 = c"warp_walk_nibbles_192",
    WarpWalkNibbles384 = c"warp_walk_nibbles_384",
    WarpWalkBytes = c"warp_walk_bytes",
    WarpWalkRows = c"warp_walk_rows",
    BlockWalkUnsigned128 = c"block_walk_unsigned_128",
    BlockWalkRaw128 = c"block_walk_raw_128",
    BlockWalkRaw192 = c"block_walk_raw_192",
    BlockWalkNibbles128 = c"block_walk_nibbles_128",
    BlockWalkNibbles192 = c"block_walk_nibbles_192",
    BlockWalkNibbles384 = c"block_walk_nibbles_384",
    BlockWalkBytes = c"block_walk_bytes",
    BlockWalkRows = c"block_walk_rows",
}

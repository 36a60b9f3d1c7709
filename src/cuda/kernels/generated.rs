//! Written by `kernels/build.sh` from the kernels' sources, which explain each item. Do not edit.

use bytemuck::{Pod, Zeroable};

// kernels/build/axes.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Strided {
    pub data: u64,
    pub count: u32,
    pub apart: u32,
    pub step: u32,
    pub unused: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Multiply {
    pub a: Strided,
    pub b: Strided,
    pub product: u64,
    pub len: u32,
    pub diagonal: f32,
}

pub(crate) const PRODUCT_TILE: usize = 64;

pub(crate) const PRODUCT_THREADS: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DenseVectors {
    pub data: u64,
    pub count: u32,
    pub len: u32,
    pub first: u32,
    pub unused: u32,
}

// kernels/build/bypass.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bypass {
    pub index: u64,
    pub live: FilterArgs,
    pub slots: u64,
    pub masks: u64,
    pub count: u32,
    pub tries: u32,
    pub short_list: u32,
    pub alpha: f32,
    pub inversion: f32,
    pub unused: u32,
}

// kernels/build/candidates.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Probes {
    pub cells: u64,
    pub places: u64,
    pub counts: u64,
    pub starts: u64,
    pub tile_starts: u64,
    pub sorted: u64,
    pub count: u32,
    pub cell_count: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NearestInCells {
    pub operands: Operands,
    pub probes: Probes,
    pub cell_starts: u64,
    pub finalists: u64,
    pub first_row: u32,
    pub probes_a_row: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SelectNearest {
    pub finalists: u64,
    pub probed_cells: u64,
    pub cell_starts: u64,
    pub home_cells: u64,
    pub chosen: u64,
    pub first_row: u32,
    pub count: u32,
    pub runs: u32,
    pub keep: u32,
}

// kernels/build/kmeans.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NearestCentres {
    pub operands: Operands,
    pub finalists: u64,
    pub nearest: u64,
    pub queries: QueryRange,
    pub centres: u32,
    pub unused: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct AverageCells {
    pub space: CodingSpace,
    pub points: DeviceCodes,
    pub centres: DeviceCodes,
    pub members: u64,
    pub cell_starts: u64,
    pub cells: u32,
    pub unused: u32,
}

// kernels/build/prune.cu

pub(crate) const INCOMING_BUCKETS: usize = 16;

pub(crate) const INCOMING_DEPTH: usize = 4;

pub(crate) const INCOMING: usize = INCOMING_BUCKETS * INCOMING_DEPTH;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Prune {
    pub codes: DeviceCodes,
    pub candidates: u64,
    pub edges: u64,
    pub incoming: u64,
    pub first_copies: u64,
    pub first_row: u32,
    pub most_edges: u32,
    pub coded_by_place: u32,
    pub alpha: f32,
}

pub(crate) const DISTANCES_STRIDE: usize = TILE + 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct RecordIncoming {
    pub edges: u64,
    pub incoming: u64,
    pub rows: u32,
    pub first: u32,
    pub count: u32,
    pub unused: u32,
}

// kernels/build/reach.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BfsLevel {
    pub index: u64,
    pub levels: u64,
    pub visits: u64,
    pub deepest: u64,
    pub level: u32,
    pub entry_visits: u32,
}

// kernels/build/reverse_edges.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ReverseEdge {
    pub old_row: u32,
    pub new_row: u32,
    pub to_parent: u32,
    pub new_list: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct AddReverseEdges {
    pub index: u64,
    pub edges: DeviceEdges,
    pub new_edges: u64,
    pub reversed: u64,
    pub starts: u64,
    pub detours: u64,
    pub old_rows: u32,
    pub offers: u32,
}

// kernels/build/survey.cu

pub(crate) const SURVEYED_EDGES: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Survey {
    pub index: u64,
    pub slots: u64,
    pub count: u32,
    pub unused: u32,
}

// kernels/common/warp.cuh

pub(crate) const WARP: usize = 32;

pub(crate) const DEGREE: usize = WARP;

pub(crate) const NONE: u32 = 0xffffffff;

// kernels/distance/finalists.cuh

pub(crate) const FINALISTS: usize = 32;

pub(crate) const LONGEST_RUN: usize = 1 << 14;

// kernels/distance/project.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Project {
    pub projection: u64,
    pub space: CodingSpace,
    pub whole: DeviceCodes,
    pub codes: DeviceCodes,
    pub points: u64,
    pub notes: u64,
    pub count: u32,
    pub ends_in_factors: u32,
}

// kernels/distance/row_sums.cuh

pub(crate) const LINE: usize = 128;

// kernels/distance/sweep.cuh

pub(crate) const STAGES: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Operands {
    pub queries: DeviceCodes,
    pub base: DeviceCodes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct QueryRange {
    pub first: u32,
    pub count: u32,
}

// kernels/distance/tile.cuh

pub(crate) const TILE: usize = 128;

pub(crate) const TILE_THREADS: usize = 256;

pub(crate) const SLICE: usize = 128;

// kernels/search/batch.cuh

pub(crate) const NEEDS_SCAN: u32 = 0xfffffffe;

pub(crate) const DEFERRED_HEAD: usize = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct StatusWords {
    pub bad_query: u32,
    pub scanned: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BatchArgs {
    pub index: u64,
    pub queries: DeviceRows,
    pub ids: u64,
    pub distances: u64,
    pub counts: u64,
    pub status: u64,
    pub k: u32,
    pub width: u32,
    pub watched: u32,
    pub first_query: u32,
    pub by_codes: u32,
    pub unused: u32,
    pub filter: FilterArgs,
}

// kernels/search/block_walk.cu

pub(crate) const MOST_WALK_THREADS: usize = 512;

// kernels/search/code_scan.cu

pub(crate) const SCAN_THREADS: usize = 256;

pub(crate) const LARGEST_GROUP: usize = 64;

pub(crate) const MOST_SCANNED_HITS: usize = 128;

pub(crate) const CODE_GAP: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ScanCodes {
    pub batch: BatchArgs,
    pub queries: GivenUp,
    pub group: u32,
    pub mark: u32,
    pub may_abandon: u32,
    pub unused: u32,
}

// kernels/search/encode.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct EncodeQueries {
    pub index: u64,
    pub queries: DeviceRows,
    pub codes: DeviceCodes,
    pub nearest_entry: u64,
    pub deferred: u64,
    pub gauges: u64,
    pub kind: DistanceKind,
    pub unused: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct EncodeChunk {
    pub index: u64,
    pub codes: DeviceCodes,
    pub filter: FilterArgs,
    pub order: Shuffle,
    pub count: u32,
    pub unused: u32,
}

// kernels/search/entries.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ChooseEntries {
    pub index: u64,
    pub queries: DeviceCodes,
    pub finalists: u64,
    pub nearest_entry: u64,
    pub count: u32,
    pub unused: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct OrderQueries {
    pub index: u64,
    pub nearest_entry: u64,
    pub order: u64,
    pub count: u32,
    pub unused: u32,
}

pub(crate) const ORDER_BINS: usize = 1024;

// kernels/search/given_up.cuh

pub(crate) const SCAN_TERMS_BYTES: usize = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct GivenUp {
    pub flags: u64,
    pub codes: DeviceCodes,
    pub values: u64,
    pub terms: u64,
    pub best: u64,
    pub known: u64,
    pub sigmas: f32,
    pub unused: u32,
}

// kernels/search/parts.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct MovePart {
    pub whole: BatchArgs,
    pub part: BatchArgs,
    pub order: u64,
    pub is_first: u32,
    pub is_scanned: u32,
    pub mark: u32,
    pub unused: u32,
}

// kernels/search/patience.cuh

pub(crate) const SURVEYED_ROWS: usize = 32;

pub(crate) const REFERENCE_HIT: usize = 10;

pub(crate) const WINDOW_MARGIN: usize = 20;

pub(crate) const OUTLIER_MULTIPLE: f32 = 1.4;

pub(crate) const HEAD_START: f32 = 1.5;

pub(crate) const TRIAL_SHARE: usize = 16;

pub(crate) const SLOW: f32 = 0.75;

pub(crate) const SLOW_GROWTH: f32 = 0.2;

pub(crate) const MOST_FOR_SLOW: f32 = 0.25;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PatienceArgs {
    pub factor: f32,
    pub power: f32,
    pub least_growth: f32,
    pub discount: f32,
    pub window: u32,
    pub first_beam: u32,
    pub scan_beam: u32,
    pub ties_are_copies: u32,
}

// kernels/search/rerank.cuh

pub(crate) const FEWEST_RERANKED: usize = 12;

pub(crate) const DEVIATION_A_MEAN: f32 = 1.25;

pub(crate) const TIE_SHARE: f32 = 1e-5;

pub(crate) const SIGMAS_FORGIVEN: f32 = 0.7;

// kernels/search/scan.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Shortlist {
    pub operands: Operands,
    pub limits: u64,
    pub marks: u64,
    pub queries: u32,
    pub rows: u32,
    pub marks_stride: u32,
    pub rows_a_block: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Rescore {
    pub batch: BatchArgs,
    pub best: u64,
    pub limits: u64,
    pub marks: u64,
    pub order: Shuffle,
    pub rows: u32,
    pub marks_stride: u32,
    pub is_last: u32,
    pub first_query: u32,
    pub only_flagged: u32,
    pub unused: u32,
}

pub(crate) const RESCORE_THREADS: usize = 256;

// kernels/search/select.cu

pub(crate) const SELECT_THREADS: usize = 256;

pub(crate) const SLOTS_A_THREAD: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Select {
    pub filter: FilterArgs,
    pub counts: u64,
}

// kernels/search/walk.cuh

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct WalkArgs {
    pub batch: BatchArgs,
    pub edges: DeviceEdges,
    pub given_up: GivenUp,
    pub deferred: u64,
    pub patience: PatienceArgs,
    pub beam: u32,
    pub most_beam: u32,
    pub goal: u32,
    pub depth: u32,
    pub usual_depth: u32,
    pub floor: u32,
    pub reach: f32,
    pub rerank_sigmas: f32,
    pub tail_sigmas: f32,
    pub seed_step: u32,
    pub visited_bits: u32,
    pub code_at: u32,
    pub visited_at: u32,
    pub values_at: u32,
}

// kernels/search/warp_walk.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct WarpWalk {
    pub walk: WalkArgs,
    pub query_codes: DeviceCodes,
    pub entry_finalists: u64,
    pub order: u64,
    pub gauges: u64,
    pub entry_parts: u32,
    pub unused: u32,
}

// kernels/storage/coding.cuh

pub(crate) const MAX_MAGNITUDE: f32 = 1e16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct DistanceKind(u32);

impl DistanceKind {
    pub const ESTIMATE: Self = Self(0);
    pub const LOWER_BOUND: Self = Self(1);
    pub const TO_PROJECT: Self = Self(2);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct RowNote {
    pub length: f32,
    pub from_centre: f32,
    pub tail: f32,
}

// kernels/storage/convert.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ConvertRows {
    pub from: DeviceRows,
    pub to: DeviceRows,
    pub first_bad_row: u64,
}

// kernels/storage/copy.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CopyColumns {
    pub from: u64,
    pub to: u64,
    pub sources: u64,
    pub targets: u64,
    pub from_stride: u32,
    pub to_stride: u32,
    pub columns: u32,
    pub rows: u32,
}

// kernels/storage/descriptor.cuh

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct ElementTag(u32);

impl ElementTag {
    pub const F32: Self = Self(0);
    pub const F16: Self = Self(1);
    pub const I8: Self = Self(2);
    pub const U8: Self = Self(3);
    pub const BF16: Self = Self(4);
    pub const BIT: Self = Self(5);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct MetricTag(u32);

impl MetricTag {
    pub const SQUARED_L2: Self = Self(0);
    pub const COSINE: Self = Self(1);
    pub const INNER_PRODUCT: Self = Self(2);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Transform(u32);

impl Transform {
    pub const KEEP: Self = Self(0);
    pub const TO_LENGTH: Self = Self(1);
    pub const INVERT: Self = Self(2);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DeviceRows {
    pub data: u64,
    pub count: u32,
    pub dim: u32,
    pub stride: u32,
    pub element: ElementTag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CodingSpace {
    pub centre: u64,
    pub transform: Transform,
    pub padded_dim: u32,
    pub length: f32,
    pub norm_weight: f32,
    pub inversion: f32,
    pub unused: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DeviceCodes {
    pub data: u64,
    pub factors: u64,
    pub stride: u32,
    pub bits: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Projection {
    pub axes: DeviceCodes,
    pub tail_axis: u64,
    pub values: u32,
    pub unused: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DeviceEdges {
    pub home: u64,
    pub pool: u64,
    pub ends: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Shuffle {
    pub first: u32,
    pub step: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Descriptor {
    pub rows: DeviceRows,
    pub row_space: CodingSpace,
    pub query_space: CodingSpace,
    pub projection: Projection,
    pub codes: DeviceCodes,
    pub entry_codes: DeviceCodes,
    pub scan_codes: DeviceCodes,
    pub edges: DeviceEdges,
    pub ids: u64,
    pub spacings: u64,
    pub lengths: u64,
    pub entries: u64,
    pub entry_count: u32,
    pub metric: MetricTag,
    pub rows_on_host: u32,
    pub most_shift: f32,
}

// kernels/storage/encode.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct EncodeRows {
    pub rows: DeviceRows,
    pub space: CodingSpace,
    pub codes: DeviceCodes,
    pub chosen: u64,
    pub notes: u64,
    pub count: u32,
    pub kind: DistanceKind,
}

// kernels/storage/filter.cuh

pub(crate) const ALLOW: u32 = 0xffffffff;

pub(crate) const DENY: u32 = 0xfffffffe;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DeviceColumn {
    pub keys: u64,
    pub sets: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct KeyTest {
    pub keys: u64,
    pub starts: u64,
    pub low: u64,
    pub high: u64,
    pub buckets: u32,
    pub column: u32,
    pub if_not: u32,
    pub if_so: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct OwnFilter {
    pub program: u64,
    pub listed: u64,
    pub count: u32,
    pub unused: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct FilterArgs {
    pub removed: u64,
    pub columns: u64,
    pub program: u64,
    pub each: u64,
    pub listed: u64,
    pub removed_words: u32,
    pub count: u32,
    pub has_own_lists: u32,
    pub unused: u32,
}

// kernels/storage/lists.cu

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct ListCopy(u32);

impl ListCopy {
    pub const READ: Self = Self(0);
    pub const WRITE: Self = Self(1);
    pub const TO_POOL: Self = Self(2);
    pub const TO_HOME: Self = Self(3);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CopyLists {
    pub edges: DeviceEdges,
    pub slots: u64,
    pub dense: u64,
    pub first: u32,
    pub count: u32,
    pub kind: ListCopy,
    pub unused: u32,
}

// kernels/storage/projection.cuh

pub(crate) const FACTORS_BYTES: usize = 8;

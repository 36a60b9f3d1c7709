//! The embedded kernels, their arguments, and a launch of one. Nothing here calls the driver.

mod args;
mod generated;
mod image;
mod launch;

pub(crate) use args::metric_tag;
pub(crate) use generated::{
    AddReverseEdges, AverageCells, BatchArgs, BfsLevel, Bypass, CODE_GAP, ChooseEntries, CodingSpace,
    ConvertRows, CopyColumns, CopyLists, DEFERRED_HEAD, DEGREE, DEVIATION_A_MEAN, DISTANCES_STRIDE,
    DenseVectors, Descriptor, DeviceCodes, DeviceColumn, DeviceEdges, DeviceRows, DistanceKind, EncodeChunk,
    EncodeQueries, EncodeRows, FACTORS_BYTES, FEWEST_RERANKED, FINALISTS, FilterArgs, GivenUp, INCOMING,
    KeyTest, LARGEST_GROUP, LINE, LONGEST_RUN, ListCopy, MAX_MAGNITUDE, MOST_SCANNED_HITS, MOST_WALK_THREADS,
    MovePart, Multiply, NEEDS_SCAN, NearestCentres, NearestInCells, ORDER_BINS, Operands, OrderQueries,
    OwnFilter, PRODUCT_THREADS, PRODUCT_TILE, PatienceArgs, Probes, Project, Projection, Prune, QueryRange,
    RESCORE_THREADS, RecordIncoming, Rescore, ReverseEdge, RowNote, SCAN_TERMS_BYTES, SCAN_THREADS,
    SELECT_THREADS, SIGMAS_FORGIVEN, SLICE, SLOTS_A_THREAD, SURVEYED_EDGES, ScanCodes, Select, SelectNearest,
    Shortlist, Shuffle, StatusWords, Strided, Survey, TIE_SHARE, TILE, TILE_THREADS, Transform, WARP,
    WalkArgs, WarpWalk,
};
pub(crate) use image::{Kernel, image};
pub(crate) use launch::Launch;

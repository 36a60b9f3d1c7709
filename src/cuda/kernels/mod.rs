//! The embedded kernels, their arguments, and a launch of one. Nothing here calls the driver.

mod args;
mod generated;
mod image;
mod launch;

pub(crate) use args::metric_tag;
pub(crate) use generated::{
    AddReverseEdges, AverageCells, BatchArgs, BfsLevel, CODE_GAP, ChooseEntries, CodingSpace, CopyColumns,
    DEFERRED_HEAD, DEGREE, DISTANCES_STRIDE, Descriptor, DeviceCodes, DeviceRows, DistanceKind, EncodeChunk,
    EncodeQueries, EncodeRows, FINALISTS, FilterArgs, GivenUp, INCOMING, LARGEST_GROUP, LINE, LONGEST_RUN,
    MAX_MAGNITUDE, MOST_SCANNED_HITS, MOST_WALK_THREADS, NEEDS_SCAN, NearestCentres, NearestInCells,
    ORDER_BINS, Operands, OrderQueries, PatienceArgs, Probes, Prune, QueryRange, RESCORE_THREADS, Rescore,
    ReverseEdge, SCAN_TERMS_BYTES, SCAN_THREADS, ScanCodes, SelectNearest, Shortlist, Shuffle, StatusWords,
    SurveyRows, TILE, TILE_THREADS, Transform, WARP, WalkArgs, WarpWalk,
};
pub(crate) use image::{Kernel, image};
pub(crate) use launch::Launch;

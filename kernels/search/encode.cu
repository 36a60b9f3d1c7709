// Codes the queries of a batch, and the rows of a scan: a warp for each, with padded_dim floats of shared
// memory.
#include "../storage/coding.cuh"
#include "batch.cuh"
#include "patience.cuh"

HOST_TOO struct EncodeQueries {
  const Descriptor* index;
  DeviceRows queries;
  DeviceCodes codes;
  u64* nearest_entry;  // made ready for choose_entries; may be null
  u32* deferred;       // made ready for the walks; may be null
  Gauge* gauges;       // for patient walks on codes; may be null
  DistanceKind kind;
  u32 unused;
};

// An invalid query is refused by the kernel that answers it.
extern "C" __global__ void encode_queries(const __grid_constant__ EncodeQueries job) {
  u32 query = warp_in_grid();
  if (query >= job.queries.count) return;
  CodingSpace space = job.index->query_space;
  float* point = point_of_warp(space);
  if (job.gauges) {
    load_row<OneWarp>(job.queries, query, point, space.padded_dim);
    Gauge gauge = Gauge::of(*job.index, CODE, point);
    if (lane_id() == 0) job.gauges[query] = gauge;
    __syncwarp();
  }
  encode_row(job.queries, query, space, job.kind, job.codes, query, point);
  if (job.nearest_entry && lane_id() == 0) job.nearest_entry[query] = NO_KEY;
  if (job.deferred && query == 0 && lane_id() < DEFERRED_HEAD) job.deferred[lane_id()] = 0;
}

HOST_TOO struct EncodeChunk {
  const Descriptor* index;
  DeviceCodes codes;
  FilterArgs filter;
  Shuffle order;
  u32 count, unused;
};

// Codes the next stored rows of an exact scan.
extern "C" __global__ void encode_chunk(const __grid_constant__ EncodeChunk job) {
  u32 at = warp_in_grid();
  if (at >= job.count) return;
  u32 slot = job.filter.slot_at(job.order.row(at, job.filter.count));
  CodingSpace space = job.index->row_space;
  encode_row(job.index->rows, slot, space, LOWER_BOUND, job.codes, at, point_of_warp(space));
}

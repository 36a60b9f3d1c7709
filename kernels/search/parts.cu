// A batch with a filter for each query is searched in parts, each of queries whose filters take one plan.
#include "batch.cuh"

HOST_TOO struct MovePart {
  BatchArgs whole, part;
  const u32* order;  // the place in the whole of each query of the part
  u32 is_first;
  u32 is_scanned;  // every query of the part is
  u32 mark;        // is then added to the count of each
  u32 unused;
};

// A warp for each query.
extern "C" __global__ void gather_part(const __grid_constant__ MovePart job) {
  u32 query = warp_in_grid();
  if (query >= job.part.queries.count) return;
  const u8* from = job.whole.queries.row(job.order[query]);
  u8* to = job.part.queries.row(query);
#pragma unroll 8
  for (u32 i = lane_id(); i < job.part.queries.stride; i += WARP) to[i] = from[i];
  if (thread_in_grid() == 0) *job.part.status = {NONE, 0};
}

// The same.
extern "C" __global__ void scatter_part(const __grid_constant__ MovePart job) {
  u32 query = warp_in_grid();
  if (query >= job.part.queries.count) return;
  u32 width = job.whole.width;
  u64 from = u64(query) * width;
  u64 to = u64(job.order[query]) * width;
  for (u32 i = lane_id(); i < width; i += WARP) {
    job.whole.ids[to + i] = job.part.ids[from + i];
    job.whole.distances[to + i] = job.part.distances[from + i];
  }
  u32 count = job.part.counts[query];
  if (lane_id() == 0) job.whole.counts[job.order[query]] = job.is_scanned ? count | job.mark : count;
  if (thread_in_grid() > 0) return;
  StatusWords status = *job.part.status;
  if (status.bad_query != NONE) job.whole.status->bad_query = job.order[status.bad_query];
  u32 scanned = job.is_scanned ? job.part.queries.count : status.scanned;
  job.whole.status->scanned = scanned + (job.is_first ? 0 : job.whole.status->scanned);
}

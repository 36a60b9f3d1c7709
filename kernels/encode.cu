// Kernels that code rows: a warp for each, with padded_dim floats of shared memory.
#include "coding.cuh"
#include "ptx.cuh"

INLINE float* point_of_warp(const Space& space) { return shared_at<float>(0) + warp_id() * space.padded_dim; }

struct EncodeRows {
  Rows rows;
  Space space;
  Codes codes;
  const u32* chosen;   // the rows to code, or NONE for none; null for all, in order
  u32* first_bad_row;  // may be null
  u32 count, unused;
};

extern "C" __global__ void encode_rows(const __grid_constant__ EncodeRows job) {
  u32 at = warp_in_grid();
  if (at >= job.count) return;
  u32 row = job.chosen ? job.chosen[at] : at;
  if (row == NONE) return;
  bool valid = encode_row(job.rows, row, job.space, ESTIMATE, job.codes, at, point_of_warp(job.space));
  if (!valid && job.first_bad_row && lane_id() == 0) atomicMin(job.first_bad_row, row);
}

struct EncodeQueries {
  const Descriptor* index;
  Rows queries;
  Codes codes;
  u64* nearest_entry;  // made ready for choose_entries; may be null
  Promise promise;
  u32 unused;
};

// An invalid query is refused by the kernel that answers it.
extern "C" __global__ void encode_queries(const __grid_constant__ EncodeQueries job) {
  u32 query = warp_in_grid();
  if (query >= job.queries.count) return;
  Space space = job.index->query_space;
  encode_row(job.queries, query, space, job.promise, job.codes, query, point_of_warp(space));
  if (job.nearest_entry && lane_id() == 0) job.nearest_entry[query] = NO_KEY;
}

struct EncodeChunk {
  const Descriptor* index;
  Codes codes;
  Among among;
  Shuffle order;
  u32 count, unused;
};

// Codes the next stored rows of an exact scan.
extern "C" __global__ void encode_chunk(const __grid_constant__ EncodeChunk job) {
  u32 at = warp_in_grid();
  if (at >= job.count) return;
  u32 slot = job.among.slot_at(job.order.row(at, job.among.count));
  Space space = job.index->row_space;
  encode_row(job.index->rows, slot, space, LOWER_BOUND, job.codes, at, point_of_warp(space));
}

struct AverageCells {
  Space space;
  Codes points, centres;
  const u32* members;  // points in order of cell; null if they are stored so
  const u32* cell_starts;
  u32 cells, unused;
};

// Moves each centre to the mean of its cell. The centre of an empty cell stays.
extern "C" __global__ void average_cells(const __grid_constant__ AverageCells job) {
  u32 cell = warp_in_grid();
  if (cell >= job.cells) return;
  u32 first = job.cell_starts[cell], end = job.cell_starts[cell + 1];
  if (first == end) return;
  float* mean = point_of_warp(job.space);
  float share = 1.f / (end - first);
  bool floats = job.points.bits == 32;
  for (u32 word = lane_id(); word < job.points.stride / 4; word += WARP) {
    float sums[4] = {};
#pragma unroll 8
    for (u32 i = first; i < end; i++) {
      u32 point = job.members ? job.members[i] : i;
      u32 packed = ((const u32*)job.points.row(point))[word];
      float weight = job.points.factors[point].scale * share;
      sums[0] += weight * (floats ? __uint_as_float(packed) : (signed char)packed);
#pragma unroll
      for (u32 j = 1; j < 4; j++) sums[j] += weight * (signed char)(packed >> 8 * j);
    }
    if (floats) mean[word] = sums[0];
    else ((float4*)mean)[word] = {sums[0], sums[1], sums[2], sums[3]};
  }
  __syncwarp();
  store_code(mean, job.space, ESTIMATE, job.centres, cell);
}

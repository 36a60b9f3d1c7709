// The two steps of Lloyd's k-means, over coded points.
#include "../distance/finalists.cuh"
#include "../storage/coding.cuh"

HOST_TOO struct NearestCentres {
  Operands operands;
  float* finalists;
  u64* nearest;
  QueryRange queries;
  u32 centres, unused;
};

extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
    nearest_centres(const __grid_constant__ NearestCentres job) {
  if (job.operands.queries.bits == 8)
    sweep_in_parts<ByteTile>(job.operands, job.queries, job.centres, job.finalists, job.nearest);
  else sweep_in_parts<FloatTile>(job.operands, job.queries, job.centres, job.finalists, job.nearest);
}

HOST_TOO struct AverageCells {
  CodingSpace space;
  DeviceCodes points, centres;
  const u32* members;  // points in order of cell; null if they are stored so
  const u32* cell_starts;
  u32 cells, unused;
};

// Moves each centre to the mean of its cell. The centre of an empty cell stays.
extern "C" __global__ void average_cells(const __grid_constant__ AverageCells job) {
  u32 cell = warp_in_grid();
  if (cell >= job.cells) return;
  u32 first = job.cell_starts[cell];
  u32 end = job.cell_starts[cell + 1];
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

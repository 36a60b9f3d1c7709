// Makes short codes of many whole ones, in two launches. storage/projection.cuh explains them.
#include "../storage/projection.cuh"
#include "sweep.cuh"

HOST_TOO struct Project {
  const Projection* projection;
  CodingSpace space;
  DeviceCodes whole, codes;
  float* points;   // between the launches
  RowNote* notes;  // may be null
  u32 count, ends_in_factors;
};

struct ProductTile : ByteTile {
  INLINE float distance(u32 a, u32 m, Factors point, Factors axis) const {
    return dot(a, m) * point.scale * axis.scale;
  }
};

struct PointWriter {
  float* points[4];
  float held[4];

  INLINE void take(u32 a, u32 m, u32 axis, float value) {
    if (m % 2 == 0) held[a] = value;
    else if (points[a]) *(float2*)(points[a] + axis - 1) = {held[a], value};
  }

  INLINE void end_tile(u32) {}
};

// Block (x, y) multiplies tile x of the points by tile y of the axes.
extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
    project_points(const __grid_constant__ Project job) {
  QueryRange range = {0, job.count};
  PointWriter writer;
#pragma unroll
  for (u32 a = 0; a < 4; a++) {
    u64 at = range.number(own_query(a));
    writer.points[a] =
        at < job.count ? job.points + at * job.projection->values + blockIdx.y * TILE : nullptr;
  }
  sweep<ProductTile>({job.whole, job.projection->axes}, range, {blockIdx.y * TILE, 1, TILE}, writer);
}

// A warp for each point, with a float of shared memory for each value.
extern "C" __global__ void round_points(const __grid_constant__ Project job) {
  u32 at = warp_in_grid();
  if (at >= job.count) return;
  CodingSpace space = shortened(job.space, *job.projection);
  float* point = point_of_warp(space);
#pragma unroll 4
  for (u32 i = lane_id(); i < space.padded_dim; i += WARP)
    point[i] = job.points[u64(at) * space.padded_dim + i];
  float tail = add_tail(*job.projection, job.whole.factors[at].bias, point);
  store_code(point, space, ESTIMATE, job.codes, at);
  __syncwarp();
  if (lane_id() > 0) return;
  if (job.ends_in_factors) ((Factors*)job.codes.row(at + 1))[-1] = job.codes.factors[at];
  if (job.notes) job.notes[at].tail = tail;
}

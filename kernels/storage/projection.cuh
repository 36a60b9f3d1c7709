// Short codes. A point keeps its values along the axes on which the rows vary most, and of the rest, its
// tail, only the length. That length is one more axis, so no two points get farther apart. The axes are
// already mixed by a random rotation.
#pragma once
#include "coding.cuh"

// A short code that walks read ends in a copy of its factors, which saves them a read. No axis has values
// there.
HOST_TOO constexpr u32 FACTORS_BYTES = 8;
static_assert(sizeof(Factors) == FACTORS_BYTES);

// One warp completes a `point` that has its values along the axes. Gives the tail's squared length.
INLINE float add_tail(const Projection& projection, float whole_square, float* point) {
  float square = 0;
  for (u32 i = lane_id(); i < projection.values; i += WARP) square += point[i] * point[i];
  float tail_square = fmaxf(whole_square - warp_sum(square), 0);
  float tail = sqrtf(tail_square);
  for (u32 i = lane_id(); i < projection.values; i += WARP) point[i] += tail * projection.tail_axis[i];
  __syncwarp();
  return tail_square;
}

INLINE CodingSpace shortened(CodingSpace space, const Projection& projection) {
  space.padded_dim = projection.values;
  return space;
}

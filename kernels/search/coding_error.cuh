// How far a walk can trust the distances that codes give. `query_step` is the scale of the query's code.
#pragma once
#include "../common/keys.cuh"
#include "../storage/coding.cuh"

// Codes whose standard error is this share of a distance cannot steer a walk.
constexpr float MOST_RELATIVE_ERROR = 0.08f;

// The standard error of distances around this one. Only the part of the rounding that lies along the
// line between row and query counts.
INLINE float coding_error(const Descriptor& index, float query_step, u64 key) {
  float step = hypotf(index.codes.factors[slot_of(key)].scale, query_step);
  float span =
      index.metric == INNER_PRODUCT ? index.query_space.length : sqrtf(fabsf(distance_of(key))) + step;
  return 2 * ROUNDING_ERROR * step * span;
}

// Whether that error is large beside the distances in a full list and beside their spread, as in a tight
// cluster. The size of an inner product says nothing, so there the spread must be as small as noise alone
// would make it; unless the query is zero, and all rows tie.
INLINE bool codes_are_too_coarse(const Descriptor& index, float query_step, const u64* list, u32 size,
                                 u32 hits) {
  u64 last = list[size - 1];
  float error = coding_error(index, query_step, last);
  if (index.metric == INNER_PRODUCT)
    return size >= WARP && query_step > 0 && 1.4f * error > distance_of(last) - distance_of(list[size / 8]);
  float spread = distance_of(last) - distance_of(list[hits - 1]);
  return error > MOST_RELATIVE_ERROR * distance_of(last) && 4 * error > spread;
}

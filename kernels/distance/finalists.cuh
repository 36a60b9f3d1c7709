// A query's 32 finalists from a sweep: the two nearest base rows in each of 16 buckets.
// That is nearly its 32 nearest, costs three comparisons a distance, and is the same on every run.
#pragma once
#include "../common/keys.cuh"
#include "sweep.cuh"

HOST_TOO constexpr u32 FINALISTS = 32;

// A finalist is a distance whose low bits are replaced by the base row's place in its run.
HOST_TOO constexpr u32 LONGEST_RUN = 1 << 14;
constexpr u32 PLACE_MASK = LONGEST_RUN - 1;
INLINE u32 place_of(float finalist) { return __float_as_uint(finalist) & PLACE_MASK; }

struct Finalists {
  float best[4][2], second[4][2];

  INLINE Finalists() {
#pragma unroll
    for (u32 i = 0; i < 8; i++) best[i / 2][i % 2] = second[i / 2][i % 2] = FAR;
  }

  INLINE void take(u32 a, u32 m, u32 base_row, float distance) {
    float finalist = __uint_as_float((__float_as_uint(distance) & ~PLACE_MASK) | base_row);
    second[a][m % 2] = fminf(second[a][m % 2], fmaxf(best[a][m % 2], finalist));
    best[a][m % 2] = fminf(best[a][m % 2], finalist);
  }

  INLINE void end_tile(u32) {}

  INLINE void store(u32 a, float* finalists) const {
    ((float4*)finalists)[own_sharer()] = {best[a][0], best[a][1], second[a][0], second[a][1]};
  }

  // Lowers `nearest` to the key of the query's nearest base row. The whole warp calls it.
  INLINE void offer_nearest(u32 a, Run base, bool real_query, u64* nearest) const {
    float least = fminf(best[a][0], best[a][1]);
    least = fminf(least, __shfl_xor_sync(ALL_LANES, least, 1));
    least = fminf(least, __shfl_xor_sync(ALL_LANES, least, 2));
    if (real_query && lane_id() % 4 == 0 && least < FARTHEST_REAL)
      atomicMin(nearest, make_key(least, base.row(place_of(least))));
  }
};

// Block (x, y) runs tile x of the queries past part y of the base rows. Either output may be null.
template <class Tile>
INLINE void sweep_in_parts(const Operands& operands, QueryRange queries, u32 base_count, float* finalists,
                           u64* nearest) {
  Run base = part_of(base_count, blockIdx.y, gridDim.y);
  Finalists found;
  sweep<Tile>(operands, queries, base, found);
#pragma unroll
  for (u32 a = 0; a < 4; a++) {
    u64 query = queries.number(own_query(a));
    if (finalists && query < queries.count)
      found.store(a, finalists + (query * gridDim.y + blockIdx.y) * FINALISTS);
    if (nearest) found.offer_nearest(a, base, query < queries.count, nearest + query);
  }
}

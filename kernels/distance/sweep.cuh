// Runs one tile of queries past any number of base rows, copying slabs ahead of the products.
#pragma once
#include "tile.cuh"

HOST_TOO constexpr u32 STAGES = 3;

HOST_TOO struct Operands {
  DeviceCodes queries, base;
};

// Shuffles each run of eight places in its own way. Finalists are kept by place, so rows that come from a
// few sources in turn would otherwise compete for the same few.
INLINE u32 staggered(u32 place) { return place ^ place / 8 * 0x9e3779b9u >> 29; }

// `count` rows, `step` apart.
struct Run {
  u32 first, step, count;
  bool is_staggered = false;

  INLINE u32 base_at(u32 place) const { return is_staggered ? staggered(place) : place; }
  INLINE u32 row(u32 i) const { return first + i * step; }
};

// Every `parts`-th row of `rows`, from `part` on. Interleaved parts share the near rows evenly.
INLINE Run part_of(u32 rows, u32 part, u32 parts) { return {part, parts, (rows + parts - 1 - part) / parts}; }

// Shared memory holds STAGES x TILE factors, STAGES base row slabs, and up to STAGES query slabs.
// That is all that some cards have, so a kernel which sweeps may declare none of its own.
// `query_at(i)` is the row of the tile's i-th query. `sink.take(a, m, place, distance)` gets every
// distance that the thread owns, at FAR for base rows past the run; `sink.end_tile(tile)` follows.
template <class Tile, class QueryAt, class Sink>
INLINE void sweep(const Operands& operands, QueryAt query_at, Run base, Sink& sink) {
  Factors* base_factors = shared_at<Factors>(0);
  u8* base_slabs = shared_at<u8>(STAGES * TILE * sizeof(Factors));
  u8* query_slabs = base_slabs + STAGES * SLAB_BYTES;
  u32 slices = operands.queries.stride / SLICE;
  u32 tiles = (base.count + TILE - 1) / TILE;
  bool queries_stay = slices <= STAGES;  // then they are copied only once

  u32 copied_queries[4];
  Factors query_factors[4];
#pragma unroll
  for (u32 i = 0; i < 4; i++) {
    copied_queries[i] = query_at(copied_row(i));
    query_factors[i] = operands.queries.factors[query_at(own_query(i))];
  }

  u32 next_tile = 0;
  u32 next_slice = 0;
  auto copy_next = [&](u32 stage) {
    if (next_tile < tiles) {
      u32 rows[4];
#pragma unroll
      for (u32 i = 0; i < 4; i++)
        rows[i] = base.row(min(base.base_at(next_tile * TILE + copied_row(i)), base.count - 1));
      start_slab_copy(base_slabs + stage * SLAB_BYTES, operands.base, rows, next_slice);
      if (!queries_stay || next_tile == 0)
        start_slab_copy(query_slabs + (queries_stay ? next_slice : stage) * SLAB_BYTES, operands.queries,
                        copied_queries, next_slice);
      if (next_slice == 0 && threadIdx.x < TILE) {
        Factors* to = base_factors + next_tile % STAGES * TILE + threadIdx.x;
        u32 base_row = base.base_at(next_tile * TILE + threadIdx.x);
        if (base_row < base.count) copy_async_8(to, operands.base.factors + base.row(base_row));
        else *to = {FAR, 0};
      }
      if (++next_slice == slices) {
        next_slice = 0;
        next_tile++;
      }
    }
    close_copy_group();
  };

#pragma unroll
  for (u32 stage = 0; stage < STAGES - 1; stage++) copy_next(stage);
  for (u32 tile = 0, stage = 0; tile < tiles; tile++) {
    Tile sums;
#pragma unroll 1
    for (u32 slice = 0; slice < slices; slice++) {
      await_copy_groups<STAGES - 2>();
      __syncthreads();
      copy_next(stage ? stage - 1 : STAGES - 1);
      sums.add(query_slabs + (queries_stay ? slice : stage) * SLAB_BYTES, base_slabs + stage * SLAB_BYTES);
      stage = stage == STAGES - 1 ? 0 : stage + 1;
    }
#pragma unroll
    for (u32 m = 0; m < 16; m++) {
      Factors base_row = base_factors[tile % STAGES * TILE + own_base_row(m)];
#pragma unroll
      for (u32 a = 0; a < 4; a++)
        sink.take(a, m, tile * TILE + own_base_row(m), sums.distance(a, m, query_factors[a], base_row));
    }
    sink.end_tile(tile);
  }
}

// The queries of block x, when `count` queries are taken in order from `first` on.
HOST_TOO struct QueryRange {
  u32 first, count;

  INLINE u32 number(u32 i) const { return blockIdx.x * TILE + i; }
  INLINE u32 operator()(u32 i) const { return first + min(number(i), count - 1); }
};

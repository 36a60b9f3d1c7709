// Runs one tile of askers past any number of members, copying slabs ahead of the products.
#pragma once
#include "tile.cuh"

constexpr u32 STAGES = 3;

struct Operands {
  Codes askers, members;
};

// Shuffles each run of eight places in its own way. Finalists are kept by place, so rows that come from a
// few sources in turn would otherwise compete for the same few.
INLINE u32 staggered(u32 place) { return place ^ place / 8 * 0x9e3779b9u >> 29; }

// `count` rows, `step` apart.
struct Run {
  u32 first, step, count;
  bool is_staggered = false;

  INLINE u32 member_at(u32 place) const { return is_staggered ? staggered(place) : place; }
  INLINE u32 row(u32 i) const { return first + i * step; }
};

// Every `parts`-th row of `rows`, from `part` on. Interleaved parts share the near rows evenly.
INLINE Run part_of(u32 rows, u32 part, u32 parts) { return {part, parts, (rows + parts - 1 - part) / parts}; }

// Shared memory holds STAGES x TILE factors, STAGES member slabs, and up to STAGES asker slabs.
// That is all that some cards have, so a kernel which sweeps may declare none of its own.
// `asker_at(i)` is the row of the tile's i-th asker. `sink.take(a, m, place, distance)` gets every
// distance that the thread owns, at FAR for members past the run; `sink.end_tile(tile)` follows.
template <class Tile, class AskerAt, class Sink>
INLINE void sweep(const Operands& operands, AskerAt asker_at, Run members, Sink& sink) {
  Factors* member_factors = shared_at<Factors>(0);
  u8* member_slabs = shared_at<u8>(STAGES * TILE * sizeof(Factors));
  u8* asker_slabs = member_slabs + STAGES * SLAB_BYTES;
  u32 slices = operands.askers.stride / SLICE, tiles = (members.count + TILE - 1) / TILE;
  bool askers_stay = slices <= STAGES;  // then they are copied only once

  u32 copied_askers[4];
  Factors asker_factors[4];
#pragma unroll
  for (u32 i = 0; i < 4; i++) {
    copied_askers[i] = asker_at(copied_row(i));
    asker_factors[i] = operands.askers.factors[asker_at(own_asker(i))];
  }

  u32 next_tile = 0, next_slice = 0;
  auto copy_next = [&](u32 stage) {
    if (next_tile < tiles) {
      u32 rows[4];
#pragma unroll
      for (u32 i = 0; i < 4; i++)
        rows[i] = members.row(min(members.member_at(next_tile * TILE + copied_row(i)), members.count - 1));
      start_slab_copy(member_slabs + stage * SLAB_BYTES, operands.members, rows, next_slice);
      if (!askers_stay || next_tile == 0)
        start_slab_copy(asker_slabs + (askers_stay ? next_slice : stage) * SLAB_BYTES, operands.askers,
                        copied_askers, next_slice);
      if (next_slice == 0 && threadIdx.x < TILE) {
        Factors* to = member_factors + next_tile % STAGES * TILE + threadIdx.x;
        u32 member = members.member_at(next_tile * TILE + threadIdx.x);
        if (member < members.count) copy_async_8(to, operands.members.factors + members.row(member));
        else *to = {FAR, 0};
      }
      if (++next_slice == slices) next_slice = 0, next_tile++;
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
      sums.add(asker_slabs + (askers_stay ? slice : stage) * SLAB_BYTES, member_slabs + stage * SLAB_BYTES);
      stage = stage == STAGES - 1 ? 0 : stage + 1;
    }
#pragma unroll
    for (u32 m = 0; m < 16; m++) {
      Factors member = member_factors[tile % STAGES * TILE + own_member(m)];
#pragma unroll
      for (u32 a = 0; a < 4; a++)
        sink.take(a, m, tile * TILE + own_member(m), sums.distance(a, m, asker_factors[a], member));
    }
    sink.end_tile(tile);
  }
}

// The askers of block x, when `count` askers are taken in order from `first` on.
struct AskersInOrder {
  u32 first, count;

  INLINE u32 number(u32 i) const { return blockIdx.x * TILE + i; }
  INLINE u32 operator()(u32 i) const { return first + min(number(i), count - 1); }
};

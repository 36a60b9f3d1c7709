// The walk for a few queries, where latency counts: one launch, a block for each query, and each
// warp expands a row in every step. Its answer does not depend on how the warps interleave.
#include "walk.cuh"

constexpr u32 MOST_WALK_THREADS = 512;
#ifndef ESTEP
#define ESTEP 1
#endif
#ifdef TRACE
#include <cstdio>
__shared__ int stamps[400], stamped;
#define STAMP(w) if (threadIdx.x == 0 && stamped < 398) stamps[stamped++] = w, stamps[stamped++] = clock();
#else
#define STAMP(x)
#endif

// An exact set, so that no row arrives twice in a step. The walk empties it when it is half full;
// the list itself refuses the rows of earlier steps.
struct VisitedRows {
  u32* slots;
  u32 bits;

  INLINE bool add(u32 slot) const {
    if (slot == NONE) return false;
    for (u32 at = slot * 0x9e3779b1u >> (32 - bits);; at = (at + 1) & ((1u << bits) - 1)) {
      u32 held = atomicCAS(slots + at, NONE, slot);
      if (held == NONE || held == slot) return held == NONE;
    }
  }
};

// The best rows so far, sorted. Shared memory holds two lists, then an arrival for each thread.
struct BlockList {
  u64 *keys, *spare, *arrivals;
  u32* arrival_counts;  // two, used in turn
  u32 capacity, size = 0, turn = 0;

  INLINE bool has_room_for(u64 key) const { return key < (size == capacity ? keys[size - 1] : NO_KEY); }

  // Each thread offers a key or NO_KEY, and no two the same. The first `expanded` rows get marked.
  INLINE void merge(u64 key, u32 expanded) {
    bool wanted = has_room_for(key);
    u32 below = wanted ? sorted_keys_below(keys, size, key) : size;
    wanted &= below == size || (keys[below] & ~EXPANDED) != key;
    u32 lanes = __ballot_sync(ALL_LANES, wanted), first = 0;
    if (lane_id() == 0 && lanes) first = atomicAdd(arrival_counts + turn, __popc(lanes));
    first = __shfl_sync(ALL_LANES, first, 0);
    if (wanted) arrivals[first + lanes_before(lanes)] = key;
    __syncthreads();

    u32 count = arrival_counts[turn];
    STAMP(1000 + count)
    turn ^= 1;
    if (threadIdx.x == 0) arrival_counts[turn] = 0;
    for (u32 i = threadIdx.x; i < size + count; i += blockDim.x) {
      u64 moved = i < size ? keys[i] | (i < expanded) : arrivals[i - size];
      u32 place = (i < size ? i : sorted_keys_below(keys, size, moved)) + keys_below(arrivals, count, moved);
      if (place < capacity) spare[place] = moved;
    }
    __syncthreads();
    size = min(size + count, capacity);
    u64* merged = spare;
    spare = keys, keys = merged;
  }

  // Warp i gets the slot of the i-th of the next `width` rows to expand, or NONE. `end` becomes
  // the place after the last of them, or 0 if there is none.
  INLINE u32 take_next(const Walk& walk, u32 width, u32& end) const {
    u32 own = NONE, found = 0;
    end = 0;
    for (u32 at = lane_id(); at - lane_id() < size && found < width; at += WARP) {
      u64 key = at < size ? keys[at] : NO_KEY;
      bool open = walk.worth_expanding(keys, at, key);
      u32 lanes = __ballot_sync(ALL_LANES, open), turn = found + lanes_before(lanes);
      if (open && turn < width) end = at + 1, own = turn == warp_id() ? slot_of(key) : own;
      found += __popc(lanes);
    }
    end = __reduce_max_sync(ALL_LANES, end);
    return __reduce_min_sync(ALL_LANES, own);
  }
};

// Measures every entry. The few lanes of each warp that found the nearest give theirs.
template <class Scorer>
INLINE u64 nearest_entries(const Descriptor& index, const Scorer& scorer) {
  constexpr u32 KEPT_A_WARP = 2;
  u64 best = NO_KEY;
  for (u32 at = threadIdx.x * ESTEP; at - lane_id() * ESTEP < index.entry_count; at += blockDim.x * ESTEP) {
    best = min(best, scorer(at < index.entry_count ? index.entries[at] : NONE));
  }
  // A small index has too few entries to be choosy.
  bool kept = index.entry_count < blockDim.x;
#pragma unroll
  for (u32 i = 0; i < KEPT_A_WARP; i++) {
    u32 rank = kept ? NONE : best >> 32;
    kept |= rank == __reduce_min_sync(ALL_LANES, rank);
  }
  return kept ? best : NO_KEY;
}

template <class Scorer>
INLINE void walk_in_block(const Walk& walk, const WalkQuery& copies, u32* arrival_counts) {
  const Descriptor& index = *walk.batch.index;
  Scorer scorer(index, copies);
  u64* lists = shared_at<u64>(0);
  BlockList list = {lists, lists + walk.beam, lists + 2 * walk.beam, arrival_counts, walk.beam};
  VisitedRows visited = {shared_at<u32>(walk.visited_at), walk.visited_bits};
  const u32* edges = index.edges;
  STAMP(2)
  u64 key = nearest_entries(index, scorer);
  // The first step is narrow: most of its rows are soon beaten, and all would have to be sorted.
  for (u32 width = warps_in_block() / 2, expanded = 0, added = 0;; width = warps_in_block()) {
    STAMP(3)
    if (list.has_room_for(key)) prefetch_to_l2(edges + u64(slot_of(key)) * DEGREE);
    if (added >= 1u << (walk.visited_bits - 1)) {
      __syncthreads();
      walk.clear_visited();
      added = 0;
    }
    list.merge(key, expanded);
    STAMP(4)
    u32 next = list.take_next(walk, width, expanded);
    STAMP(5)
    if (expanded == 0) break;
    key = NO_KEY, added += blockDim.x;
    if (next == NONE) continue;
    u32 slot = __ldg(edges + u64(next) * DEGREE + lane_id());
    slot = visited.add(slot) ? slot : NONE;
    STAMP(6)
    key = scorer(slot);
  }
  walk.answer(blockIdx.x, scorer, list.keys, list.size);
#ifdef TRACE
  STAMP(7)
  if (threadIdx.x == 0) { for (int i = 2; i < stamped; i += 2) printf("%d:%d ", stamps[i], stamps[i + 1] - stamps[i - 1]); printf("total %d\n", stamps[stamped - 1] - stamps[1]); }
#endif
}

template <class Scorer>
INLINE void block_walk(const Walk& walk) {
  __shared__ __align__(16) u32 slots_room[MOST_WALK_THREADS];
  __shared__ Factors query_factors;
  __shared__ u32 arrival_counts[2];
#ifdef TRACE
  if (threadIdx.x == 0) stamped = 0;
#endif
  STAMP(0)
  walk.clear_visited();
  if (threadIdx.x == 0) arrival_counts[0] = 0;
  if (!walk.load_query(blockIdx.x)) return walk.batch.refuse(blockIdx.x);
  STAMP(1)
  WalkQuery copies = {shared_at<float>(walk.values_at), shared_at<u8>(walk.code_at), slots_room + warp_id() * WARP};
  if constexpr (Scorer::CODED) {
    if (warp_id() == 0) {
      Space space = walk.batch.index->query_space;
      float* point = shared_at<float>(0);  // over the lists, which are still empty
      place_in(space, copies.values, point);
      rotate(point, space.padded_dim);
      Factors factors = round_to_bytes(point, space, ESTIMATE, (u32*)copies.code);
      if (lane_id() == 0) query_factors = factors;
    }
    __syncthreads();
    copies.factors = query_factors;
  } else {
    if (!Scorer::suits(*walk.batch.index, copies)) return walk_in_block<RowScorer>(walk, copies, arrival_counts);
  }
  walk_in_block<Scorer>(walk, copies, arrival_counts);
}

#define BLOCK_WALK(name, warps, ...) \
  extern "C" __global__ void __launch_bounds__(MOST_WALK_THREADS, 1) block_walk_##name(const __grid_constant__ Walk walk) { block_walk<__VA_ARGS__>(walk); }
FOR_EACH_SCORER(BLOCK_WALK)

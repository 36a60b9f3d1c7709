// The walk where latency counts: for a few queries, and for the longest walks of a batch. A query has a
// block, and each warp expands a row in every step. Its answer does not depend on how the warps interleave.
#include "../storage/projection.cuh"
#include "walk.cuh"

HOST_TOO constexpr u32 MOST_WALK_THREADS = 512;

// An exact set, so that no row arrives twice in a step. The walk empties it when it is half full;
// the list itself refuses the rows of earlier steps.
struct VisitedRows {
  u32* slots;
  u32 bits;

  // The whole warp calls it, and stays together: lanes that left the loop one by one would not
  // rejoin, and the rest of the step would run several times slower.
  INLINE bool add(u32 slot) const {
    u32 held = slot;
    bool searching = slot != NONE;
    for (u32 at = slot * 0x9e3779b1u >> (32 - bits); __any_sync(ALL_LANES, searching);
         at = (at + 1) & ((1u << bits) - 1)) {
      if (searching) held = atomicCAS(slots + at, NONE, slot);
      searching &= held != NONE && held != slot;
    }
    return held != slot;
  }
};

// What the warps of a block tell each other.
struct __align__(16) BlockShared {
  u32 slots_room[MOST_WALK_THREADS / WARP][ROOM_WORDS];
  u32 places[MOST_WALK_THREADS];  // of the arrivals, in the list before they join it
  u32 open_counts[WARP], next[WARP], next_places[WARP], arrival_count, query;
  u64 starts[2 * MOST_WALK_THREADS / WARP];    // two from each warp
  WalkState states[MOST_WALK_THREADS / WARP];  // a copy for each warp, so that none waits for another
};

// The best rows so far, sorted. Shared memory holds two lists, then an arrival for each thread.
struct BlockList {
  BlockShared& shared;
  u64 *keys, *spare, *arrivals;
  u32 capacity;
  u32 size = 0;

  INLINE bool has_room_for(u64 key) const { return key < (size == capacity ? keys[size - 1] : NO_KEY); }

  // Each thread offers a key or NO_KEY, and no two the same. Says how many arrive in the first `window`
  // places, other than by a tie.
  INLINE u32 merge(u64 key, u32 window) {
    bool wanted = has_room_for(key);
    u32 below = wanted ? sorted_keys_below(keys, size, key) : size;
    wanted &= below == size || (keys[below] & ~EXPANDED) != key;
    u32 lanes = __ballot_sync(ALL_LANES, wanted);
    u32 first = 0;
    if (lane_id() == 0 && lanes) first = atomicAdd(&shared.arrival_count, __popc(lanes));
    first = __shfl_sync(ALL_LANES, first, 0) + lanes_before(lanes);
    if (wanted) {
      arrivals[first] = key;
      shared.places[first] = below;
    }
    __syncthreads();
    u32 count = shared.arrival_count;
    u32 total = size + count;
    if (count == 0) return 0;

    // Each key moves up by the arrivals below it. Two or four threads share the count if there are enough.
    u32 sharing = total * 4 <= blockDim.x ? 2 : total * 2 <= blockDim.x;
    u32 share = ((count - 1) >> sharing) + 1;
    bool in_window = false;  // no thread meets two arrivals
    for (u32 at = threadIdx.x; (at - lane_id()) >> sharing < total; at += blockDim.x) {
      u32 i = min(at >> sharing, total - 1);
      u32 part = at & ((1u << sharing) - 1);
      u32 from = min(part * share, count);
      u64 moved = i < size ? keys[i] : arrivals[i - size];
      u32 place = keys_below(arrivals + from, min(share, count - from), moved);
      for (u32 bit = 0; bit < sharing; bit++) place += __shfl_xor_sync(ALL_LANES, place, 1u << bit);
      place += i < size ? i : shared.places[i - size];
      if (part == 0 && at >> sharing < total && place < capacity) {
        spare[place] = moved;
        in_window |= i >= size && place < window && is_nearer(moved, keys, size, window);
      }
    }
    u32 arrived = __syncthreads_count(in_window);
    if (threadIdx.x == 0) shared.arrival_count = 0;
    size = min(total, capacity);
    u64* merged = spare;
    spare = keys;
    keys = merged;
    return arrived;
  }

  // Marks the next `width` rows to expand, shares their slots and places with the block, and says how many
  // there are.
  INLINE u32 take_next(const WalkArgs& walk, u32 sought, u32 width) const {
    u32 found = 0;
    for (u32 at = threadIdx.x; at - threadIdx.x < size && found < width; at += blockDim.x) {
      u64 key = at < size ? keys[at] : NO_KEY;
      bool open = walk.worth_expanding(keys, sought, at, key);
      u32 lanes = __ballot_sync(ALL_LANES, open);
      if (lane_id() == 0) shared.open_counts[warp_id()] = __popc(lanes);
      __syncthreads();
      u32 of_warp = lane_id() < warps_in_block() ? shared.open_counts[lane_id()] : 0;
      u32 turn =
          found + __reduce_add_sync(ALL_LANES, lane_id() < warp_id() ? of_warp : 0) + lanes_before(lanes);
      if (open && turn < width) {
        keys[at] = key | EXPANDED;
        shared.next[turn] = slot_of(key);
        shared.next_places[turn] = at;
      }
      found += __reduce_add_sync(ALL_LANES, of_warp);
      __syncthreads();
    }
    return min(found, width);
  }
};

// Measures every entry, or the seeds of a scan. The few lanes of each warp that found the nearest give
// theirs.
template <class Scorer>
INLINE u64 nearest_starts(const WalkArgs& walk, u32 query, const Scorer& scorer) {
  const Descriptor& index = *walk.batch.index;
  const FilterArgs& filter = walk.batch.filter;
  u32 step = max(walk.seed_step, 1);
  u32 end = walk.seed_step ? filter.count : index.entry_count;
  u64 best = NO_KEY;
  for (u32 at = threadIdx.x * step; at - lane_id() * step < end; at += blockDim.x * step) {
    u32 slot = at >= end ? NONE : walk.seed_step ? filter.slot_at(at) : index.entries[at];
    best = min(best, scorer(walk.seed_step && slot != NONE && !filter.allows(query, slot) ? NONE : slot));
  }
  // A small index has too few entries to be choosy.
  bool kept = end < blockDim.x;
  u32 kept_a_warp = walk.seed_step ? 2 + 2 * walk.batch.k / warps_in_block() : 2;
  for (u32 i = 0; i < kept_a_warp; i++) {
    u32 rank = kept ? NONE : best >> 32;
    kept |= rank == __reduce_min_sync(ALL_LANES, rank);
  }
  return kept ? best : NO_KEY;
}

__device__ __noinline__ void walk_on_rows(u32 slot, const WalkArgs& walk, u32 query, BlockShared& shared);

// Starts from the threads' keys.
template <class Scorer>
INLINE void walk_in_block(u64 key, const WalkArgs& walk, u32 query, const Scorer& scorer,
                          BlockShared& shared) {
  const Descriptor& index = *walk.batch.index;
  u64* lists = shared_at<u64>(0);
  BlockList list = {shared, lists, lists + walk.most_beam, lists + 2 * walk.most_beam, walk.beam};
  VisitedRows visited = {shared_at<u32>(walk.visited_at), walk.visited_bits};
  WalkState& kept = shared.states[warp_id()];
  Gauge gauge =
      walk.is_patient() ? Gauge::of(index, Scorer::FORM, shared_at<float>(walk.values_at)) : Gauge{};
  kept.set(walk.first_state(gauge));
  u32 sought = walk.goal;
  Verdict verdict = DONE;
  u32 starting = __ballot_sync(ALL_LANES, key != NO_KEY);
  u32 turn = key != NO_KEY ? lanes_before(starting) : __popc(starting) + lanes_before(~starting);
  if (turn < 2) shared.starts[2 * warp_id() + turn] = key;
  // The first step is narrow: most of its rows are soon beaten, and all would have to be sorted.
  for (u32 width = warps_in_block() / 2, added = 0;; width = warps_in_block()) {
    if (list.has_room_for(key)) {
      prefetch_to_l2(walk.edges.at_home(slot_of(key)));
      if (walk.edges.ends) prefetch_to_l2(walk.edges.ends + slot_of(key));
    }
    if (added >= 1u << (walk.visited_bits - 1)) {
      __syncthreads();
      clear_table(visited.slots, visited.bits);
      added = 0;
    }
    u32 arrived = list.merge(key, walk.patience.window);
    if (walk.seed_step) {
      verdict = GIVE_UP;
      break;
    }
    u32 expanding = list.take_next(walk, sought, width);
    if (walk.is_patient()) {
      WalkState state = kept;
      Progress& progress = state.progress;
      progress.note_arrivals(walk.patience, arrived);
      u32 settled = expanding ? shared.next_places[0] : list.size;
      if (settled >= min(progress.beam, list.size)) {
        u32 capacity = list.capacity;
        verdict = walk.review(query, progress, state.outlook, list.keys, list.size, settled, list.capacity);
        if (verdict != GO_ON) break;
        if (list.capacity > capacity) {
          // The rows that were turned away get another chance, and first the starts, which may lead
          // elsewhere.
          added = 1u << walk.visited_bits;
          list.merge(threadIdx.x < 2 * warps_in_block() ? shared.starts[threadIdx.x] : NO_KEY, 0);
        }
      }
      // The rows that earlier steps expanded, above the last of this one.
      if (expanding)
        progress.depth = max(progress.depth, shared.next_places[expanding - 1] - (expanding - 1));
      kept.set(state);
      if (expanding == 0) {
        walk.reopen(list.keys, list.size);
        key = NO_KEY;
        continue;
      }
    } else if (expanding == 0 && walk.goes_deeper(query, list.keys, list.size, sought)) {
      __syncthreads();
      expanding = list.take_next(walk, sought, width);
    }
    if (expanding == 0) break;
    key = NO_KEY;
    added += blockDim.x;
    if (warp_id() >= expanding) continue;
    u32 slot = walk.edges.edge(shared.next[warp_id()]);
    key = scorer(visited.add(slot) ? slot : NONE);
  }
  if (walk.answer(query, verdict, scorer, list.keys, list.size)) return;
  if constexpr (Scorer::FORM == CODE)
    walk_on_rows(threadIdx.x < list.size ? slot_of(list.keys[threadIdx.x]) : NONE, walk, query, shared);
}

// The rare second walk of a query whose codes were too coarse.
__device__ __noinline__ void walk_on_rows(u32 slot, const WalkArgs& walk, u32 query, BlockShared& shared) {
  clear_table(shared_at<u32>(walk.visited_at), walk.visited_bits);
  __syncthreads();
  RowScorer scorer(*walk.batch.index,
                   {shared_at<float>(walk.values_at), nullptr, shared.slots_room[warp_id()]});
  walk_in_block(scorer(slot), walk, query, scorer, shared);
}

// The products of an 8-bit code with the axes.
struct AxisProducts : PlainQuery {
  template <u32 COUNT>
  INLINE int add(Words<COUNT> axis, Words<COUNT> query, int sum) const {
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) sum = __dp4a(int(axis.at[i]), int(query.at[i]), sum);
    return sum;
  }
};

// Gives the query its code and factors. The whole block calls it, while the lists are still empty.
INLINE void encode_query(const WalkArgs& walk, const WalkQuery& copies) {
  const Descriptor& index = *walk.batch.index;
  CodingSpace space = index.query_space;
  float* point = shared_at<float>(0);
  place_in<WholeBlock>(space, copies.values, point);
  rotate<WholeBlock>(point, space.padded_dim);
  for (bool projects = index.has_short_codes();; projects = false) {
    if (warp_id() == 0) {
      Factors factors = round_to_bytes(point, space, projects ? TO_PROJECT : ESTIMATE, (u32*)copies.code);
      if (lane_id() == 0) walk.query_factors() = factors;
    }
    __syncthreads();
    if (!projects) return;
    Factors whole = walk.query_factors();
    const DeviceCodes& axes = index.projection.axes;
    for (u32 axis = threadIdx.x; axis < index.projection.values; axis += blockDim.x) {
      PackedSlots slots(axis, copies.slots_room);
      float scale = axes.factors[slots.own].scale;
      float dot = sum_passes<LINE, TEAM>(AxisProducts{{copies.code}}, axes.data, axes.stride, slots);
      point[slots.own] = dot * whole.scale * scale;
    }
    __syncthreads();
    if (warp_id() == 0) add_tail(index.projection, whole.bias, point);
    space = shortened(space, index.projection);
  }
}

template <class Scorer>
INLINE void walk_query(const WalkArgs& walk, u32 query, BlockShared& shared) {
  clear_table(shared_at<u32>(walk.visited_at), walk.visited_bits);
  if (threadIdx.x == 0) shared.arrival_count = 0;
  if (threadIdx.x == 0 && walk.given_up.flags) walk.given_up.flags[query] = 0;
  if (Scorer::FORM == BYTES) walk.load_bytes(query);
  else if (!walk.load_query<WholeBlock>(query)) return walk.batch.refuse(query);
  WalkQuery copies = {shared_at<float>(walk.values_at), shared_at<u8>(walk.code_at),
                      shared.slots_room[warp_id()]};
  if constexpr (Scorer::FORM == CODE) {
    encode_query(walk, copies);
    copies.factors = walk.query_factors();
  }
  Scorer scorer(*walk.batch.index, copies);
  walk_in_block(nearest_starts(walk, query, scorer), walk, query, scorer, shared);
}

// The next query that a warp has deferred, or NONE.
INLINE u32 take_deferred(u32* deferred, BlockShared& shared) {
  __syncthreads();
  if (threadIdx.x == 0) {
    u32 turn = atomicAdd(deferred + 1, 1);
    shared.query = turn < deferred[0] ? deferred[DEFERRED_HEAD + turn] : NONE;
  }
  __syncthreads();
  return shared.query;
}

template <class Scorer>
INLINE void block_walk(const WalkArgs& walk) {
  __shared__ BlockShared shared;
  do {
    u32 query = walk.deferred ? take_deferred(walk.deferred, shared) : blockIdx.x;
    if (query == NONE) return;
    walk_query<Scorer>(walk, query, shared);
  } while (walk.deferred);
}

#define BLOCK_WALK(name, warps, ...)                                 \
  extern "C" __global__ void __launch_bounds__(MOST_WALK_THREADS, 1) \
      block_walk_##name(const __grid_constant__ WalkArgs walk) {     \
    block_walk<__VA_ARGS__>(walk);                                   \
  }
FOR_EACH_SCORER(BLOCK_WALK)

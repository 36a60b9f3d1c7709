// The walk for batches: a block is one warp and answers one query, expanding one row a step. It is a beam
// search with a forgetful table of visited rows, like CAGRA's (Ootomo et al., ICDE 2024).
#include "../distance/finalists.cuh"
#include "walk.cuh"

// Remembers the last two rows that fell on each word. Forgetting a row only costs measuring it
// again, since the list refuses a key twice; so no answer depends on what the table holds.
struct RecentRows {
  u32* words;
  u32 bits;
  bool one_a_word;  // when the rest of a slot does not fit 16 bits

  // The whole warp calls it.
  INLINE bool add(u32 slot) const {
    u32* word = words + (slot & ((1u << bits) - 1));
    u32 held = *word;
    u32 tag = slot >> bits;
    bool known = slot == NONE || (one_a_word ? held == tag : (held & 0xffff) == tag || held >> 16 == tag);
    __syncwarp();
    if (!known) atomicExch(word, one_a_word ? tag : held << 16 | tag);
    __syncwarp();
    return !known;
  }
};

// The best rows so far, sorted, in shared memory, followed by room for WARP arrivals.
struct WarpList {
  u64* keys;
  u32 capacity;
  u32 size = 0;
  u32 first_open = 0;  // every row before this place is expanded
  u64 worst = NO_KEY;

  // Each lane offers a key, or NO_KEY. No two offer the same.
  INLINE void merge(u64 key) {
    bool wanted = key < worst;
    if (!__any_sync(ALL_LANES, wanted)) return;
    u32 place = wanted ? sorted_keys_below(keys, size, key) : size;
    wanted &= place == size || (keys[place] & ~EXPANDED) != key;
    u32 arriving = __ballot_sync(ALL_LANES, wanted);
    if (!arriving) return;
    u64* arrivals = keys + capacity;
    if (wanted) arrivals[lanes_before(arriving)] = key;
    __syncwarp();
    place += keys_below(arrivals, __popc(arriving), key);
    if (!wanted) place = NONE;
    u32 first = __reduce_min_sync(ALL_LANES, place);
    size = min(size + __popc(arriving), capacity);

    // From the end down, each place that no arrival takes pulls in the key that moves up to it.
    for (u32 end = size; end > first;) {
      u32 base = end - min(end - first, WARP);
      u32 at = base + lane_id();
      u32 taken = __reduce_or_sync(ALL_LANES, place - base < WARP ? 1u << (place - base) : 0);
      u32 shift = __popc(__ballot_sync(ALL_LANES, place < base)) + lanes_before(taken);
      bool moves = at < end && !(taken >> lane_id() & 1);
      u64 moved = moves ? keys[at - shift] : NO_KEY;
      __syncwarp();
      if (moves) keys[at] = moved;
      end = base;
    }
    if (place < size) keys[place] = key;
    __syncwarp();
    first_open = min(first_open, first);
    if (size == capacity) worst = keys[size - 1];
  }

  // Marks the next row to expand and gives its slot, or NONE. `runner_up` is the likely one after.
  INLINE u32 take_next(const WalkArgs& walk, u32 sought, u32& runner_up) {
    for (; first_open < size; first_open += WARP) {
      u32 at = first_open + lane_id();
      u64 key = at < size ? keys[at] : NO_KEY;
      u32 open = __ballot_sync(ALL_LANES, walk.worth_expanding(keys, sought, at, key));
      if (!open) continue;
      u32 lane = __ffs(open) - 1;
      u32 others = open & (open - 1);
      runner_up = __shfl_sync(ALL_LANES, slot_of(key), others ? __ffs(others) - 1 : lane);
      __syncwarp();
      if (lane_id() == lane) keys[at] = key | EXPANDED;
      __syncwarp();
      first_open += lane + 1;
      return __shfl_sync(ALL_LANES, slot_of(key), lane);
    }
    return NONE;
  }
};

HOST_TOO struct WarpWalk {
  WalkArgs walk;
  DeviceCodes query_codes;
  const float* entry_finalists;
  const u32* order;  // may be null
  u32 entry_parts, first_query;
};

// Lane i takes the nearest of the i-th finalists of all parts.
INLINE u32 entry_of_lane(const WarpWalk& job, u32 query) {
  float best = FARTHEST_REAL;
  u32 entry = NONE;
#pragma unroll 4
  for (u32 part = 0; part < job.entry_parts; part++) {
    float finalist = job.entry_finalists[(u64(query) * job.entry_parts + part) * FINALISTS + lane_id()];
    if (finalist < best) {
      best = finalist;
      entry = part + place_of(finalist) * job.entry_parts;
    }
  }
  return entry == NONE ? NONE : job.walk.batch.index->entries[entry];
}

__device__ __noinline__ void walk_on_rows(u32 slot, const WalkArgs& walk, u32 query, u32* slots_room);

// `table` is empty, and has 2^`bits` words.
template <class Scorer>
INLINE void walk_from(u32 slot, const WalkArgs& walk, u32 query, const WalkQuery& copies, u32* table,
                      u32 bits) {
  const Descriptor& index = *walk.batch.index;
  Scorer scorer(index, copies);
  RecentRows recent = {table, bits, index.rows.count >> bits >= 0xffff};
  WarpList list = {shared_at<u64>(0), walk.beam};
  const u32* edges = index.edges + lane_id();
  // The runner-up is usually expanded next, so its edges are read along with this step's rows.
  u32 runner_up = 0;
  u32 sought = walk.goal;
  while (true) {
    if (!recent.add(slot)) slot = NONE;
    u32 guess = runner_up;
    u32 guessed_edge = __ldg(edges + u64(guess) * DEGREE);
    list.merge(scorer(slot));
    u32 next = list.take_next(walk, sought, runner_up);
    if (next != NONE) {
      slot = next == guess ? guessed_edge : __ldg(edges + u64(next) * DEGREE);
    } else if (walk.goes_deeper(list.keys, list.size, sought)) {
      slot = NONE;
      list.first_open = 0;
    } else {
      break;
    }
  }
  // To save shared memory, a coded walk loads the query's values only now, over the visited table.
  if (Scorer::FORM == CODE && !walk.load_query<OneWarp>(query)) return walk.batch.refuse(query);
  if (walk.answer(query, scorer, list.keys, list.size)) return;
  if constexpr (Scorer::FORM == CODE)
    walk_on_rows(lane_id() < list.size ? slot_of(list.keys[lane_id()]) : NONE, walk, query,
                 copies.slots_room);
}

// The rare second walk of a query whose codes were too coarse. Its small table follows the query's values.
__device__ __noinline__ void walk_on_rows(u32 slot, const WalkArgs& walk, u32 query, u32* slots_room) {
  constexpr u32 BITS = 8;
  float* values = shared_at<float>(walk.values_at);
  u32* table = (u32*)(values + walk.batch.index->row_space.padded_dim);
  clear_table(table, BITS);
  __syncwarp();
  walk_from<RowScorer>(slot, walk, query, {values, nullptr, slots_room}, table, BITS);
}

template <class Scorer>
INLINE void warp_walk(const WarpWalk& job) {
  __shared__ __align__(16) u32 slots_room[WARP];
  const WalkArgs& walk = job.walk;
  u32 in_slice = job.order ? job.order[blockIdx.x] : blockIdx.x;
  u32 query = job.first_query + in_slice;
  u32 entry = entry_of_lane(job, in_slice);
  WalkQuery copies = {shared_at<float>(walk.values_at), shared_at<u8>(walk.code_at), slots_room};
  u32* table = shared_at<u32>(walk.visited_at);
  clear_table(table, walk.visited_bits);
  if constexpr (Scorer::FORM == CODE) {
    copies.factors = job.query_codes.factors[in_slice];
    const uint4* code = (const uint4*)job.query_codes.row(in_slice);
    for (u32 i = lane_id(); i < job.query_codes.stride / 16; i += WARP) ((uint4*)copies.code)[i] = code[i];
    __syncwarp();
  } else if (Scorer::FORM == BYTES) {
    walk.load_bytes(query);
  } else if (!walk.load_query<OneWarp>(query)) {
    return walk.batch.refuse(query);
  }
  walk_from<Scorer>(entry, walk, query, copies, table, walk.visited_bits);
}

// The most blocks that a multiprocessor takes.
#if __CUDA_ARCH__ == 890 || __CUDA_ARCH__ >= 1200
constexpr u32 MOST_BLOCKS = 24;
#else
constexpr u32 MOST_BLOCKS = 32;
#endif

#define WARP_WALK(name, warps, ...)                                                             \
  extern "C" __global__ void __launch_bounds__(WARP, warps < MOST_BLOCKS ? warps : MOST_BLOCKS) \
      warp_walk_##name(const __grid_constant__ WarpWalk job) {                                  \
    warp_walk<__VA_ARGS__>(job);                                                                \
  }
FOR_EACH_SCORER(WARP_WALK)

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

  // Each lane offers a key, or NO_KEY. No two offer the same. Says how many arrive in the first `window`
  // places, other than by a tie.
  INLINE u32 merge(u64 key, u32 window) {
    bool wanted = key < worst;
    if (!__any_sync(ALL_LANES, wanted)) return 0;
    u32 place = wanted ? sorted_keys_below(keys, size, key) : size;
    wanted &= place == size || (keys[place] & ~EXPANDED) != key;
    u32 arriving = __ballot_sync(ALL_LANES, wanted);
    if (!arriving) return 0;
    u64* arrivals = keys + capacity;
    if (wanted) arrivals[lanes_before(arriving)] = key;
    __syncwarp();
    place += keys_below(arrivals, __popc(arriving), key);
    if (!wanted) place = NONE;
    u32 first = __reduce_min_sync(ALL_LANES, place);
    u32 in_window = 0;
    if (first < window)
      in_window = __popc(__ballot_sync(ALL_LANES, place < window && is_nearer(key, keys, size, window)));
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
    return in_window;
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
  const u32* order;     // may be null
  const Gauge* gauges;  // null if the metric needs none, or the scorer reads no CODE
  u32 entry_parts, unused;
};

// Joins the finalists of all parts: the two nearest entries of each bucket, in lanes that are two apart.
INLINE u32 entry_of_lane(const WarpWalk& job, u32 query) {
  u64 best = NO_KEY;
  u64 second = NO_KEY;
#pragma unroll 4
  for (u32 part = 0; part < job.entry_parts; part++) {
    float finalist = job.entry_finalists[(u64(query) * job.entry_parts + part) * FINALISTS + lane_id()];
    u64 key =
        finalist < FARTHEST_REAL ? make_key(finalist, part + place_of(finalist) * job.entry_parts) : NO_KEY;
    second = min(second, max(best, key));
    best = min(best, key);
  }
  u64 beaten = __shfl_xor_sync(ALL_LANES, second, 2);
  if (lane_id() & 2) best = min(best, beaten);
  return best == NO_KEY ? NONE : job.walk.batch.index->entries[slot_of(best)];
}

struct __align__(16) WarpShared {
  u32 slots_room[ROOM_WORDS];
  u32 starts[WARP];
  WalkState state;
};

INLINE WarpShared& warp_shared() {
  __shared__ WarpShared shared;
  return shared;
}

INLINE void begin(const WalkArgs& walk, Gauge gauge) { warp_shared().state.set(walk.first_state(gauge)); }

__device__ __noinline__ bool load_query_in_warp(const WalkArgs& walk, u32 query) {
  return walk.load_query<OneWarp>(query);
}

// An outlier is near several regions. A block's first step leads into them all, but a warp's only into one.
// So it also tries the nearest start of each bucket of finalists.
constexpr u32 STARTS_TO_TRY = FINALISTS / 2;
INLINE u32 start_to_try(u32 turn) { return warp_shared().starts[turn / 2 * 4 + turn % 2]; }

__device__ __noinline__ void walk_on_rows(u32 slot, const WalkArgs& walk, u32 query);

// `table` is empty, and has 2^`bits` words.
template <class Scorer>
INLINE void walk_from(u32 slot, const WalkArgs& walk, u32 query, const WalkQuery& copies, u32* table,
                      u32 bits) {
  const Descriptor& index = *walk.batch.index;
  Scorer scorer(index, copies);
  RecentRows recent = {table, bits, index.rows.count >> bits >= 0xffff};
  WalkState& kept = warp_shared().state;
  WarpList list = {shared_at<u64>(0), walk.beam};
  const u32* edges = walk.edges.home + lane_id();
  // The runner-up is usually expanded next, so its edges are read along with this step's rows.
  u32 runner_up = 0;
  u32 sought = walk.goal;
  Verdict verdict = DONE;
  warp_shared().starts[lane_id()] = slot;
  while (true) {
    if (!recent.add(slot)) slot = NONE;
    u32 guess = runner_up;
    u32 guessed_edge = __ldg(edges + u64(guess) * DEGREE);
    u32 arrived = list.merge(scorer(slot), walk.patience.window);
    u32 next = list.take_next(walk, sought, runner_up);
    if (next != NONE) {
      slot = next == guess ? guessed_edge : __ldg(edges + u64(next) * DEGREE);
      // The usual case goes round at once, or it would step through the next lines with all lanes off.
      if (!walk.edges.ends && !walk.is_patient()) continue;
      slot = walk.edges.edge(next, slot);
      if (walk.edges.ends) prefetch_to_l2(walk.edges.ends + runner_up);
    }
    if (!walk.is_patient()) {
      if (next != NONE) continue;
      if (!walk.goes_deeper(query, list.keys, list.size, sought)) break;
      slot = NONE;
      list.first_open = 0;
      continue;
    }

    u32 settled = next == NONE ? list.size : list.first_open - 1;
    if (lane_id() == 0) {
      kept.progress.note_arrivals(walk.patience, arrived);
      kept.progress.depth = max(kept.progress.depth, settled);
    }
    if (settled < min(kept.progress.beam, list.size)) continue;
    __syncwarp();
    WalkState state = kept;
    u32 capacity = list.capacity;
    verdict = Verdict(
        uniform(walk.review(query, state.progress, state.outlook, list.keys, list.size, settled, capacity)));
    bool tries_start = uniform(state.outlook.is_outlier(walk.patience) && state.starts_tried < STARTS_TO_TRY);
    if (verdict != GO_ON && !(verdict == DONE && tries_start)) break;
    capacity = uniform(capacity);
    bool has_grown = capacity > list.capacity;
    list.capacity = capacity;
    if (tries_start) state.progress.beam = 0;
    if (has_grown) {
      // The rows that were turned away get another chance, and first the starts.
      if (next == NONE) walk.reopen(list.keys, list.size);
      list.worst = NO_KEY;
      clear_table(table, bits);
      slot = warp_shared().starts[lane_id()];
    } else if (tries_start) {
      u32 start = start_to_try(state.starts_tried++);
      slot = start == NONE ? NONE : walk.edges.edge(start);
    }
    if (has_grown || tries_start) {
      __syncwarp();
      if (next != NONE && lane_id() == 0) list.keys[settled] &= ~EXPANDED;
      list.first_open = 0;
    }
    kept.set(state);
  }
  if (verdict == DEFER) {
    if (lane_id() == 0) walk.deferred[DEFERRED_HEAD + atomicAdd(walk.deferred, 1)] = query;
    return;
  }
  // To save shared memory, a coded walk loads the query's values only now, over the visited table.
  if (Scorer::FORM == CODE && !load_query_in_warp(walk, query)) return walk.batch.refuse(query);
  if (walk.answer(query, verdict, scorer, list.keys, list.size)) return;
  if constexpr (Scorer::FORM == CODE)
    walk_on_rows(lane_id() < list.size ? slot_of(list.keys[lane_id()]) : NONE, walk, query);
}

// The rare second walk of a query whose codes were too coarse. Its small table follows the query's values.
__device__ __noinline__ void walk_on_rows(u32 slot, const WalkArgs& walk, u32 query) {
  constexpr u32 BITS = 8;
  float* values = shared_at<float>(walk.values_at);
  u32* table = (u32*)(values + walk.batch.index->row_space.padded_dim);
  clear_table(table, BITS);
  begin(walk, Gauge::of(*walk.batch.index, VALUES, values));
  walk_from<RowScorer>(slot, walk, query, {values, nullptr, warp_shared().slots_room}, table, BITS);
}

template <class Scorer>
INLINE void warp_walk(const WarpWalk& job) {
  const WalkArgs& walk = job.walk;
  const Descriptor& index = *walk.batch.index;
  u32 query = job.order ? job.order[blockIdx.x] : blockIdx.x;
  if (walk.given_up.flags && lane_id() == 0) walk.given_up.flags[query] = 0;
  u32 entry = entry_of_lane(job, query);
  WalkQuery copies = {shared_at<float>(walk.values_at), shared_at<u8>(walk.code_at),
                      warp_shared().slots_room};
  if constexpr (Scorer::FORM == VALUES) {
    if (!load_query_in_warp(walk, query)) return walk.batch.refuse(query);
    begin(walk, Gauge::of(index, VALUES, copies.values));
  } else {
    begin(walk, job.gauges ? job.gauges[query] : Gauge{1, 0});
  }
  u32* table = shared_at<u32>(walk.visited_at);
  clear_table(table, walk.visited_bits);
  if constexpr (Scorer::FORM == CODE) {
    copies.factors = job.query_codes.factors[query];
    if (lane_id() == 0) walk.query_factors() = copies.factors;
    const uint4* code = (const uint4*)job.query_codes.row(query);
    for (u32 i = lane_id(); i < job.query_codes.stride / 16; i += WARP) ((uint4*)copies.code)[i] = code[i];
  } else if (Scorer::FORM == BYTES) {
    walk.load_bytes(query);
  }
  __syncwarp();
  walk_from<Scorer>(entry, walk, query, copies, table, walk.visited_bits);
}

// The most blocks that a multiprocessor takes.
#if __CUDA_ARCH__ >= 1200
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
// Cases of raw_192 that let more walks run at once. A block walk gains nothing by that.
WARP_WALK(raw_64, 32, RawScorer<true, 64>)
WARP_WALK(bits_192, 20, WideBitScorer)

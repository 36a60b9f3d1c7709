// Answers the queries whose walks gave up, in one launch that does nothing if there are none. Tensor cores
// run a group of queries past the stored codes, and the rows that those cannot rule out are measured exactly.
// A row ranks by the larger of its bound and its distance, so no answer depends on the order of the work.
#include "batch.cuh"
#include "coding_error.cuh"
#include "given_up.cuh"

HOST_TOO constexpr u32 SCAN_THREADS = 256;
constexpr u32 SCAN_WARPS = SCAN_THREADS / WARP;
HOST_TOO constexpr u32 LARGEST_GROUP = 64;
// An arrival passes through the places after it one by one, which is too slow for more hits than this.
HOST_TOO constexpr u32 MOST_SCANNED_HITS = 128;
// Between the queries' codes in shared memory, so that two of them meet every bank.
HOST_TOO constexpr u32 CODE_GAP = 64;

HOST_TOO struct ScanCodes {
  BatchArgs batch;
  GivenUp queries;
  u32 group;  // the most queries in one: a multiple of 8
  u32 mark;   // is added to the count of each
  // Whether a query of which the codes rule out too little is left as NEEDS_SCAN. An exact scan reads each
  // row once for all such queries.
  u32 may_abandon, unused;
};

// Marks a key that holds a row's bound, because its distance turned out to be less.
constexpr u64 IS_BOUND = 1;

// What a warp keeps in shared memory.
struct ScanWarp {
  float limits[LARGEST_GROUP];  // each member's k-th distance, as last seen
  u64 keys[MOST_SCANNED_HITS];  // candidates by their bounds, and at the end a query's hits
  u32 queries[2 * WARP];        // of the candidates
};

struct ScanShared {
  u32 members[LARGEST_GROUP];
  LowerBound bounds[LARGEST_GROUP];
  ScanWarp warps[SCAN_WARPS];
  u32 warp_totals[WARP], total, is_last;

  // The rows that one query may measure.
  INLINE u32 allowance(const ScanCodes& job) const {
    return job.may_abandon ? max(job.batch.filter.count / total, 4096u) : NONE;
  }
};

INLINE bool is_abandoned(const ScanCodes& job, u32 query, u32 allowance) {
  return __ldcg(&job.queries.terms[query].measured) > allowance;
}

INLINE u64 kth_key(const ScanCodes& job, u32 query) {
  return __ldcg(job.queries.best + (query + 1) * job.batch.k - 1);
}

INLINE ExactQuery exact_query(const ScanCodes& job, u32 query) {
  const Descriptor& index = *job.batch.index;
  return {index, job.queries.values + query * index.query_space.padded_dim, job.queries.terms[query].square};
}

// Each lane brings a row's bound for a query, or NO_KEY. The rows that may be among the best are measured.
__device__ __noinline__ void measure_candidates(const ScanCodes& job, u32 query, u64 key) {
  u32 k = job.batch.k;
  bool wanted = key != NO_KEY && key < kth_key(job, query);
  if (wanted)
#pragma unroll 10
    for (u32 i = 0; i < k; i++) wanted &= job.queries.known[query * k + i] != slot_of(key);
  if (wanted && job.batch.filter.each) wanted = job.batch.filter.allows(query, slot_of(key));
  bool reads_row = wanted && !job.batch.by_codes;
  if (reads_row) {
    atomicAdd(&job.queries.terms[query].measured, 1);
    exact_query(job, query).prefetch(slot_of(key));
  }
  for (u32 lanes = __ballot_sync(ALL_LANES, reads_row); lanes; lanes &= lanes - 1) {
    u32 lane = __ffs(lanes) - 1;
    u32 slot = __shfl_sync(ALL_LANES, slot_of(key), lane);
    float distance = exact_query(job, __shfl_sync(ALL_LANES, query, lane)).distance(slot);
    if (lane_id() != lane) continue;
    u64 measured = make_key(job.queries.terms[query].units.coded(distance), slot);
    key = measured >= key ? measured : key | IS_BOUND;
  }
  // Each atomic keeps the smaller key and passes the larger on. The keys only ever fall, so a stale look at
  // them is safe to skip ahead by.
  u64* best = job.queries.best + query * k;
  if (wanted)
    for (u32 i = sorted_keys_below(best, k, key); i < k && key != NO_KEY; i++)
      key = max(key, atomicMin(best + i, key));
  __syncwarp();
}

// A warp writes one query's answer.
INLINE void write_answer(const ScanCodes& job, u32 query, u32 allowance, u64* keys) {
  if (is_abandoned(job, query, allowance)) return job.batch.close<OneWarp>(query, NEEDS_SCAN);
  u32 k = job.batch.k;
  ExactQuery exact = exact_query(job, query);
  for (u32 i = lane_id(); i < k; i += WARP) keys[i] = __ldcg(job.queries.best + query * k + i);
  __syncwarp();
  u32 count = sorted_keys_below(keys, k, NO_KEY);
  if (job.batch.by_codes && count == MOST_SCANNED_HITS &&
      codes_are_too_coarse(*job.batch.index, job.queries.terms[query].bound.gain / 2, keys, count, count / 8))
    return job.batch.close<OneWarp>(query, NEEDS_SCAN);
  // Other units than the inner product's are the exact ones, times a power of two.
  bool are_distances = exact.metric != INNER_PRODUCT || job.batch.by_codes;
  for (u32 i = lane_id(); i < count; i += WARP) are_distances &= !(keys[i] & IS_BOUND);
  are_distances = __all_sync(ALL_LANES, are_distances);
  __syncwarp();
  for (u32 i = lane_id(); i < count; i += WARP) {
    if (are_distances)
      keys[i] = make_key(job.queries.terms[query].units.exact(distance_of(keys[i])), slot_of(keys[i]));
    else exact.prefetch(slot_of(keys[i]));
  }
  __syncwarp();
  for (u32 first = 0; !are_distances && first < count; first += 4) {
    u32 at = first + lane_id() % 4;
    u32 slot = slot_of(keys[min(at, count - 1)]);
    float distance = exact.distance(slot);
    __syncwarp();
    if (lane_id() < 4 && at < count) keys[at] = make_key(distance, slot);
    __syncwarp();
  }
  for (u32 i = lane_id(); i < count; i += WARP)
    job.batch.write_hit(query, keys_below(keys, count, keys[i]), keys[i]);
  job.batch.close<OneWarp>(query, count, job.mark);
}

// The bounds between 32 rows and a group. Lane 4 g + t holds rows g, g + 8, g + 16 and g + 24, and members
// 2 t and 2 t + 1 of each eight. BITS is 0 for raw rows of bytes, and 1 for those of bits.
template <u32 BITS>
struct RowTile {
  static constexpr bool IS_RAW = BITS <= 1;
  u32 slots[4];
  Factors factors[4];
  int dots[LARGEST_GROUP / 8][2][4] = {};

  INLINE RowTile(const ScanCodes& job, u32 tile, u32 members) {
    const Descriptor& index = *job.batch.index;
    const FilterArgs& filter = job.batch.filter;
    const u8* rows = IS_RAW ? index.rows.data : index.scan_codes.data;
    u32 stride = IS_RAW ? index.rows.stride : index.scan_codes.stride;
    u32 flip = BITS ? 0 : sign_flip(index.rows);
    u32 code_stride = job.queries.codes.stride + CODE_GAP;
    int squares[4] = {};
#pragma unroll
    for (u32 r = 0; r < 4; r++) {
      slots[r] = filter.slot_at(min(place_of_row(tile, r), filter.count - 1));
      if (!IS_RAW) factors[r] = index.scan_codes.factors[slots[r]];
    }
    u32 own_place = tile * WARP + lane_id();
    u32 allowed = __ballot_sync(ALL_LANES, own_place < filter.count && filter.has(filter.slot_at(own_place)));
    // The rest of each row is on its way while its first part is multiplied.
    for (u32 at = 64 + lane_id() % 4 * 64; at < stride; at += 256)
#pragma unroll
      for (u32 r = 0; r < 4; r++) prefetch_to_l2(rows + u64(slots[r]) * stride + at);
#pragma unroll 1
    for (u32 at = lane_id() % 4 * 16; at < stride; at += 64) {
      uint4 words[4];
#pragma unroll
      for (u32 r = 0; r < 4; r++) {
        uint4 w = __ldcg((const uint4*)(rows + u64(slots[r]) * stride + at));
        words[r] = w = {w.x ^ flip, w.y ^ flip, w.z ^ flip, w.w ^ flip};
        if (IS_RAW)
          squares[r] = add_square(w.x, add_square(w.y, add_square(w.z, add_square(w.w, squares[r]))));
      }
      const u8* codes = shared_at<u8>(lane_id() / 4 * code_stride + at);
      multiply(words, 0, codes, code_stride, members);
      if (BITS == 4) multiply(words, 4, codes + stride, code_stride, members);
    }
#pragma unroll
    for (u32 r = 0; r < 4; r++) {
      if (IS_RAW) {
        squares[r] += __shfl_xor_sync(ALL_LANES, squares[r], 1);
        factors[r] = {RAW_SHARE * (squares[r] + __shfl_xor_sync(ALL_LANES, squares[r], 2)), 1};
      }
      if (!(allowed >> place_of_row(0, r) & 1)) factors[r] = {FAR, 0};
    }
  }

  static INLINE int add_square(int word, int sum) {
    return BITS == 1 ? sum + __popc(word) : __dp4a(word, word, sum);
  }
  static INLINE u32 place_of_row(u32 tile, u32 r) { return tile * WARP + lane_id() / 4 + 8 * r; }
  // Each of a lane's 64 pairs of a row and a member has a number.
  static INLINE u32 row_of(u32 pair) { return pair / 2 % 4; }
  static INLINE u32 member_of(u32 pair) { return pair / 8 * 8 + lane_id() % 4 * 2 + pair % 2; }

  // The order of the values is not the one that the tensor cores expect, but both sides have the same.
  INLINE void multiply(const uint4 (&words)[4], u32 shift, const u8* codes, u32 code_stride, u32 members) {
    auto values = [&](u32 word) { return BITS == 4 ? word >> shift & 0x0f0f0f0fu : word; };
#pragma unroll
    for (u32 eight = 0; eight < LARGEST_GROUP / 8; eight++) {
      if (eight * 8 >= members) break;
      uint4 code = *(const uint4*)(codes + eight * 8 * code_stride);
#pragma unroll
      for (u32 half = 0; half < 2; half++) {
        uint4 a = words[2 * half];
        uint4 b = words[2 * half + 1];
        add_products<BITS>(dots[eight][half], {values(a.x), values(b.x), values(a.y), values(b.y)}, code.x,
                           code.y);
        add_products<BITS>(dots[eight][half], {values(a.z), values(b.z), values(a.w), values(b.w)}, code.z,
                           code.w);
      }
    }
  }

  INLINE int dot(u32 pair) const { return dots[pair / 8][pair / 4 % 2][pair % 4]; }

  static INLINE float bound(int dot, Factors row, LowerBound query) {
    return fmaf(-row.scale, fmaf(dot, query.gain, query.shift), __fadd_rn(row.bias, query.bias));
  }

  // A bit for each pair whose bound is within the member's limit.
  INLINE u64 candidates(const LowerBound* bounds, const float* limits, u32 members) const {
    u64 pairs = 0;
#pragma unroll
    for (u32 pair = 0; pair < 64; pair++) {
      if (pair / 8 * 8 >= members) break;
      if (bound(dot(pair), factors[row_of(pair)], bounds[member_of(pair)]) <= limits[member_of(pair)])
        pairs |= 1ull << pair;
    }
    return pairs;
  }

  // Registers have no addresses, so this picks from all of them.
  INLINE u64 key(u32 chosen, const LowerBound* bounds) const {
    int product = 0;
    Factors row = {};
    u32 slot = 0;
#pragma unroll
    for (u32 pair = 0; pair < 64; pair++) product = select(pair == chosen, dot(pair), product);
#pragma unroll
    for (u32 r = 0; r < 4; r++) {
      row.bias = select(r == row_of(chosen), factors[r].bias, row.bias);
      row.scale = select(r == row_of(chosen), factors[r].scale, row.scale);
      slot = select(r == row_of(chosen), slots[r], slot);
    }
    return make_key(bound(product, row, bounds[member_of(chosen)]), slot);
  }
};

// Queues a tile's candidates, but for the pairs that are `done`. Gives false if the queue filled up first.
template <u32 BITS>
INLINE bool queue_candidates(const ScanCodes& job, ScanShared& shared, u32 members, u32 tile, u64& done,
                             u32& queued) {
  ScanWarp& own = shared.warps[warp_id()];
  RowTile<BITS> rows(job, tile, members);
  for (u64 pairs = rows.candidates(shared.bounds, own.limits, members) & ~done;; pairs &= pairs - 1) {
    u32 lanes = __ballot_sync(ALL_LANES, pairs != 0);
    if (!lanes || queued >= WARP) return !lanes;
    if (pairs) {
      u32 pair = __ffsll(pairs) - 1;
      done |= 1ull << pair;
      own.keys[queued + lanes_before(lanes)] = rows.key(pair, shared.bounds);
      own.queries[queued + lanes_before(lanes)] = shared.members[rows.member_of(pair)];
    }
    queued += __popc(lanes);
  }
}

// A warp runs the group past every `step`-th tile from `tile` on. A tile's products fill the registers, so
// one that is broken off to measure candidates is begun again.
template <u32 BITS>
INLINE void scan_tiles(const ScanCodes& job, ScanShared& shared, u32 members, u32 tile, u32 step) {
  constexpr u32 TILES_A_LOOK = 8;
  ScanWarp& own = shared.warps[warp_id()];
  u32 tiles = (job.batch.filter.count + WARP - 1) / WARP;
  u32 queued = 0;
  u64 done = 0;
  for (u32 since_look = 0; tile < tiles || queued; since_look++) {
    if (queued >= WARP || tile >= tiles) {
      bool real = lane_id() < queued;
      queued -= min(queued, WARP);
      measure_candidates(job, real ? own.queries[queued + lane_id()] : 0,
                         real ? own.keys[queued + lane_id()] : NO_KEY);
      since_look = 0;
      if (tile >= tiles) continue;
    }
    // NO_KEY's distance is NaN, which fminf passes over.
    for (u32 i = lane_id(); since_look % TILES_A_LOOK == 0 && i < LARGEST_GROUP; i += WARP) {
      u32 query = shared.members[min(i, members - 1)];
      float limit = fminf(distance_of(kth_key(job, query)), FARTHEST_REAL);
      own.limits[i] = i < members && !is_abandoned(job, query, shared.allowance(job)) ? limit : -FAR;
    }
    __syncwarp();
    if (queue_candidates<BITS>(job, shared, members, tile, done, queued)) {
      tile += step;
      done = 0;
    }
    __syncwarp();
  }
}

// Counts the queries that `gave_up`, and tells the host. Each thread looks at a stretch of them.
struct Census {
  u32 first, end, before, own = 0;

  template <class GaveUp>
  INLINE Census(const BatchArgs& batch, GaveUp gave_up, u32 (&warp_totals)[WARP]) {
    u32 stretch = (batch.queries.count + blockDim.x - 1) / blockDim.x;
    first = min(threadIdx.x * stretch, batch.queries.count);
    end = min(first + stretch, batch.queries.count);
#pragma unroll 8
    for (u32 query = first; query < end; query++) own += gave_up(query);
    before = block_sum_before(own, warp_totals);
    if (blockIdx.x == 0 && threadIdx.x == blockDim.x - 1)
      batch.status->scanned = (batch.first_query ? batch.status->scanned : 0) + before + own;
  }
};

// The whole block calls it. Shared memory gets the codes of the `members` flagged queries from the `first`-th
// on.
INLINE void load_group(const ScanCodes& job, ScanShared& shared, const Census& census, u32 first,
                       u32 members) {
  const GivenUp& queries = job.queries;
  __syncthreads();
  if (census.before < first + members && census.before + census.own > first)
    for (u32 query = census.first, member = census.before - first; query < census.end; query++)
      if (queries.flags[query] && member++ < members) shared.members[member - 1] = query;
  __syncthreads();
  if (threadIdx.x < LARGEST_GROUP)
    shared.bounds[threadIdx.x] =
        threadIdx.x < members ? queries.terms[shared.members[threadIdx.x]].bound : LowerBound{};
  for (u32 member = warp_id(); member < (members + 7) / 8 * 8; member += SCAN_WARPS) {
    const uint4* code = (const uint4*)queries.codes.row(shared.members[min(member, members - 1)]);
    uint4* copy = shared_at<uint4>(member * (queries.codes.stride + CODE_GAP));
    for (u32 i = lane_id(); i < queries.codes.stride / 16; i += WARP) copy[i] = code[i];
  }
  __syncthreads();
}

// Each group's rows are split in parts, and the block that ends a group's last part writes its answers.
// Blocks that run together take the same part for different groups, and so share its rows in the cache.
template <u32 BITS>
INLINE void scan_codes(const ScanCodes& job) {
  __shared__ ScanShared shared;
  Census census(job.batch, [&](u32 query) { return job.queries.flags[query]; }, shared.warp_totals);
  if (threadIdx.x == SCAN_THREADS - 1) shared.total = census.before + census.own;
  __syncthreads();
  u32 groups = (shared.total + job.group - 1) / job.group;
  if (groups == 0) return;
  u32 most_parts = (job.batch.filter.count + SCAN_THREADS - 1) / SCAN_THREADS;
  // Each part ends with a wait for its last candidates, so there are only enough of them to keep all blocks
  // busy.
  u32 rounds = 8 * groups <= gridDim.x ? 1 : 8;
  u32 parts = max(min(gridDim.x * rounds / groups, most_parts), 1);
  for (u32 item = blockIdx.x; item < groups * parts; item += gridDim.x) {
    u32 first = item % groups * job.group;
    u32 members = min(shared.total - first, job.group);
    load_group(job, shared, census, first, members);
    scan_tiles<BITS>(job, shared, members, item / groups * SCAN_WARPS + warp_id(), parts * SCAN_WARPS);
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
      shared.is_last = atomicAdd(&job.queries.terms[shared.members[0]].parts_done, 1) == parts - 1;
      __threadfence();
    }
    __syncthreads();
    for (u32 member = warp_id(); shared.is_last && member < members; member += SCAN_WARPS) {
      write_answer(job, shared.members[member], shared.allowance(job), shared.warps[warp_id()].keys);
      __syncwarp();
    }
  }
}

#define SCAN_CODES(name, bits)                                  \
  extern "C" __global__ void __launch_bounds__(SCAN_THREADS, 2) \
      scan_##name(const __grid_constant__ ScanCodes job) {      \
    scan_codes<bits>(job);                                      \
  }
SCAN_CODES(raw, 0)
SCAN_CODES(bits, 1)
SCAN_CODES(nibbles, 4)
SCAN_CODES(bytes, 8)

// One block, before an exact scan that takes this one's place.
extern "C" __global__ void count_given_up(const __grid_constant__ BatchArgs batch) {
  __shared__ u32 warp_totals[WARP];
  Census(batch, [&](u32 query) { return batch.counts[query] == NEEDS_SCAN; }, warp_totals);
}

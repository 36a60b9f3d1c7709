// Exact search. The rows come in shuffled chunks of growing size. For each, `shortlist` marks the
// rows whose lower bound is within a query's k-th distance so far, and `rescore` measures those.
// The marks are bits, so no shortlist can overflow, however loose the bound.
#include "../distance/exact.cuh"
#include "../distance/sweep.cuh"
#include "batch.cuh"

// A query has 8 halfwords of marks for each tile, one from each thread that shares it.
constexpr u32 MARKS_A_TILE = 8;

// The limit of a query that is not being scanned.
constexpr float SKIPPED = -FAR;

HOST_TOO struct Shortlist {
  Operands operands;
  const float* limits;
  u16* marks;
  u32 queries, rows, marks_stride, rows_a_block;
};

struct Marker {
  float limits[4];
  u16* marks[4];
  u32 bits[4] = {};

  INLINE void take(u32 a, u32 m, u32, float lower_bound) {
    if (lower_bound <= limits[a]) bits[a] |= 1u << m;
  }

  INLINE void end_tile(u32 tile) {
#pragma unroll
    for (u32 a = 0; a < 4; a++) {
      if (marks[a]) marks[a][tile * MARKS_A_TILE] = bits[a];
      bits[a] = 0;
    }
  }
};

extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
    shortlist(const __grid_constant__ Shortlist job) {
  QueryRange queries = {0, job.queries};
  u32 first = blockIdx.y * job.rows_a_block;
  Marker marker;
#pragma unroll
  for (u32 a = 0; a < 4; a++) {
    u64 query = queries.number(own_query(a));
    marker.limits[a] = job.limits[queries(own_query(a))];
    marker.marks[a] = query < job.queries
                          ? job.marks + query * job.marks_stride + first / TILE * MARKS_A_TILE + own_sharer()
                          : nullptr;
  }
  const float* limits = marker.limits;
  if (__syncthreads_and(fmaxf(fmaxf(limits[0], limits[1]), fmaxf(limits[2], limits[3])) == SKIPPED)) return;
  sweep<ByteTile>(job.operands, queries, {first, 1, min(job.rows_a_block, job.rows - first)}, marker);
}

HOST_TOO struct Rescore {
  BatchArgs batch;
  u64* best;  // two lists of k keys for each query; between launches the first is current, padded with NO_KEY
  float* limits;
  const u16* marks;  // null for the first chunk, which is measured whole
  Shuffle order;
  u32 rows, marks_stride, is_last, first_query;
  u32 only_flagged, unused;
};

HOST_TOO constexpr u32 RESCORE_THREADS = 256;
constexpr u32 QUEUE = 512;

// Hands out the slots of a chunk's marked rows that the query may return, a thread's share at a time.
struct MarkedRows {
  const Rescore& job;
  const u16* marks;
  u32 query;
  OwnFilter own;
  u32 slot = NONE;
  u32 at = threadIdx.x - RESCORE_THREADS;
  u32 bits = 0;

  INLINE MarkedRows(const Rescore& job, u32 query)
      : job(job),
        marks(job.marks ? job.marks + u64(blockIdx.x) * job.marks_stride : nullptr),
        query(query),
        own(job.batch.filter.has_own_lists ? job.batch.filter.each[query]
                                           : OwnFilter{nullptr, nullptr, job.rows}) {}

  INLINE u32 row() const {
    return at / MARKS_A_TILE * TILE + base_row_of(at % MARKS_A_TILE, __ffs(bits) - 1);
  }

  // Finds the next `slot`, unless the last is still there.
  INLINE bool any_left() {
    const FilterArgs& filter = job.batch.filter;
    for (u32 end = (own.count + TILE - 1) / TILE * MARKS_A_TILE; slot == NONE; bits &= bits - 1) {
      while (!bits || row() >= own.count) {
        if (at + RESCORE_THREADS >= end) return false;
        at += RESCORE_THREADS;
        bits = marks ? marks[at] : 0xffff;
      }
      slot = own.listed ? own.listed[row()] : filter.slot_at(job.order.row(row(), filter.count));
      if (!filter.allows(query, slot)) slot = NONE;
    }
    return true;
  }
};

// A block for each query, with padded_dim floats of shared memory.
extern "C" __global__ void __launch_bounds__(RESCORE_THREADS, 4)
    rescore(const __grid_constant__ Rescore job) {
  __shared__ u64 queue[QUEUE], hopeful[QUEUE];
  __shared__ u32 queued;
  const Descriptor& index = *job.batch.index;
  u32 query = job.first_query + blockIdx.x;
  u32 k = job.batch.k;
  float* values = shared_at<float>(0);
  bool answered = job.only_flagged && job.batch.counts[query] != NEEDS_SCAN;
  if (answered || !load_row<WholeBlock>(job.batch.queries, query, values, index.query_space.padded_dim)) {
    if (threadIdx.x == 0) job.limits[blockIdx.x] = SKIPPED;
    if (job.is_last && !answered) job.batch.refuse(query);
    return;
  }
  ExactQuery exact(index, values);
  u64* home = job.best + u64(blockIdx.x) * 2 * k;
  u64* best = home;
  u64* spare = home + k;
  u32 size = job.marks ? sorted_keys_below(best, k, NO_KEY) : 0;
  MarkedRows marked(job, query);

  while (true) {
    if (threadIdx.x == 0) queued = 0;
    if (!__syncthreads_or(marked.any_left())) break;
    // A short first round gives a k-th distance to beat.
    u32 room = size < k ? min(max(2 * k, 4 * WARP), QUEUE) : QUEUE;
    for (u32 at; marked.any_left() && (at = atomicAdd(&queued, 1)) < room; marked.slot = NONE)
      queue[at] = make_key(0, marked.slot);
    __syncthreads();
    u32 count = min(queued, room);
    exact.rescore(queue, count);
    // The sort is quadratic, so the rows that lose to the k-th leave first.
    if (threadIdx.x == 0) queued = 0;
    __syncthreads();
    for (u32 i = threadIdx.x; i < count; i += RESCORE_THREADS)
      if (size < k || queue[i] < best[k - 1]) hopeful[atomicAdd(&queued, 1)] = queue[i];
    __syncthreads();
    count = queued;
    for (u32 i = threadIdx.x; i < count; i += RESCORE_THREADS)
      queue[keys_below(hopeful, count, hopeful[i])] = hopeful[i];
    __syncthreads();
    for (u32 i = threadIdx.x; i < size + count; i += RESCORE_THREADS) {
      u64 key = i < size ? best[i] : queue[i - size];
      u32 place =
          i < size ? i + sorted_keys_below(queue, count, key) : i - size + sorted_keys_below(best, size, key);
      if (place < k) spare[place] = key;
    }
    size = min(size + count, k);
    u64* merged = spare;
    spare = best;
    best = merged;
  }

  if (job.is_last) {
    for (u32 i = threadIdx.x; i < size; i += RESCORE_THREADS) job.batch.write_hit(query, i, best[i]);
    return job.batch.close(query, size);
  }
  for (u32 i = (best == home ? size : 0) + threadIdx.x; i < k; i += RESCORE_THREADS)
    home[i] = i < size ? best[i] : NO_KEY;
  if (warp_id() == 0) {
    // Rounded up.
    float kth = size < k ? 0 : distance_of(best[k - 1]);
    float limit = size < k ? FAR : CodedUnits(index, values).coded(kth + 2e-6 * fabsf(kth));
    if (lane_id() == 0) job.limits[blockIdx.x] = limit;
  }
}

// Chooses a row's edges from up to 127 candidates: nearest first, skipping any that a chosen edge
// already leads towards. That is Vamana's robust pruning (Subramanya et al., NeurIPS 2019).
// A block for each row; candidate 0 is the row itself.
#include "../distance/tile.cuh"

// A row's table of the rows that link to it has BUCKETS sorted lists of DEPTH keys. A key has the edge's
// place in its list, and then what the bucket does not say of its source.
HOST_TOO constexpr u32 INCOMING_BUCKETS = 16;
HOST_TOO constexpr u32 INCOMING_DEPTH = 4;
HOST_TOO constexpr u32 INCOMING = INCOMING_BUCKETS * INCOMING_DEPTH;
constexpr u32 SOURCE_BITS = 27;

HOST_TOO struct Prune {
  DeviceCodes codes;
  // TILE for each row of the batch. Null in the second pass, which takes each row's own edges
  // and its incoming ones.
  const u32* candidates;
  u32* edges;
  const u32* incoming;  // a table for each row of the batch
  u32* first_copies;    // gets the least slot among each such row's other copies, or NONE; may be null
  u32 first_row, most_edges;
  u32 coded_by_place;  // the codes are not the index's, but those of `candidates`, place by place
  float alpha;         // how much nearer a chosen edge must lead, to occlude a candidate when room is left
};

constexpr u32 PRUNE_SLABS = 4;
HOST_TOO constexpr u32 DISTANCES_STRIDE = TILE + 8;

// Leaves the distances between all candidates in shared memory, over the slabs.
template <class Tile>
INLINE void measure_pairs(const DeviceCodes& codes, const u32* coded_at, const Factors* factors, u32 count) {
  u8* slabs = shared_at<u8>(0);
  u32 rows[4];
#pragma unroll
  for (u32 i = 0; i < 4; i++) rows[i] = coded_at[min(copied_row(i), count - 1)];
  bool has_pairs = first_query_of_warp() < count && first_base_row_of_warp() < count;
  Tile sums;
  for (u32 first = 0, slices = codes.stride / SLICE; first < slices; first += PRUNE_SLABS) {
    u32 loaded = min(PRUNE_SLABS, slices - first);
    for (u32 i = 0; i < loaded; i++) start_slab_copy(slabs + i * SLAB_BYTES, codes, rows, first + i);
    close_copy_group();
    await_copy_groups<0>();
    __syncthreads();
    if (has_pairs)
      for (u32 i = 0; i < loaded; i++) sums.add(slabs + i * SLAB_BYTES, slabs + i * SLAB_BYTES);
    __syncthreads();
  }
  if (has_pairs) {
#pragma unroll
    for (u32 a = 0; a < 4; a++)
#pragma unroll
      for (u32 m = 0; m < 16; m += 2) {
        auto distance = [&](u32 m) {
          return sums.distance(a, m, factors[own_query(a)], factors[own_base_row(m)]);
        };
        *(float2*)(shared_at<float>(0) + own_query(a) * DISTANCES_STRIDE + own_base_row(m)) = {
            distance(m), distance(m + 1)};
      }
  }
  __syncthreads();
}

// One warp. Gives lane i the i-th edge, or NONE.
INLINE u32 choose_edges(const u32* candidates, u32 count, u32 most_edges, float alpha) {
  // Copies of the row occlude nothing, and get only a few edges, so that they cannot close a clique.
  constexpr u32 MOST_COPIES = 8;
  constexpr u32 COPY_RANKS = 1u << 23;
  const float* distances = shared_at<float>(0);
  u32 id[4], rank[4];
  float length[4], nearest_chosen[4];
#pragma unroll
  for (u32 i = 0; i < 4; i++) {
    u32 at = i * WARP + lane_id();
    bool real = at > 0 && at < count;
    id[i] = real ? candidates[at] : NONE;
    length[i] = real ? fmaxf(distances[at], 0.f) : 0.f;
    nearest_chosen[i] = FARTHEST_REAL;
    // Copies rank by how soon their slots follow the row's, which links them in a ring.
    u32 order = length[i] > 0 ? max(__float_as_uint(length[i]), COPY_RANKS)
                              : (id[i] - candidates[0]) * TILE % COPY_RANKS;
    rank[i] = real ? order / TILE * TILE + at : NONE;
  }
  u32 edge = NONE;
  u32 chosen = 0;
  for (u32 pass = 0; pass < 2; pass++) {
    for (float factor = pass ? alpha : 1.f; chosen < most_edges; chosen++) {
      u32 best = NONE;
#pragma unroll
      for (u32 i = 0; i < 4; i++) {
        bool occluded =
            factor * nearest_chosen[i] < length[i] || (chosen >= MOST_COPIES && rank[i] < COPY_RANKS);
        if (!occluded) best = min(best, rank[i]);
      }
      best = __reduce_min_sync(ALL_LANES, best);
      if (best == NONE) break;
      u32 best_id = candidates[best % TILE];
      if (lane_id() == chosen) edge = best_id;
#pragma unroll
      for (u32 i = 0; i < 4; i++) {
        if (id[i] == best_id) rank[i] = NONE;
        if (rank[i] != NONE && rank[i] > best && best >= COPY_RANKS)
          nearest_chosen[i] =
              fminf(nearest_chosen[i],
                    fmaxf(distances[best % TILE * DISTANCES_STRIDE + i * WARP + lane_id()], 0.f));
      }
    }
  }
  return edge;
}

// Fills the tables, which start as NONE, of `count` rows from `first` on.
HOST_TOO struct RecordIncoming {
  const u32* edges;
  u32* incoming;
  u32 rows, first, count, unused;
};

// A thread for each edge. Each atomic keeps the smaller key and passes the larger on, so a bucket ends up
// with its best keys whatever the order of arrival.
extern "C" __global__ void record_incoming(const __grid_constant__ RecordIncoming job) {
  u64 source = thread_in_grid() / DEGREE;
  if (source >= job.rows) return;
  u32 target = job.edges[thread_in_grid()] - job.first;
  if (target >= job.count) return;
  u32* bucket = job.incoming + u64(target) * INCOMING + source % INCOMING_BUCKETS * INCOMING_DEPTH;
  u32 key = lane_id() << SOURCE_BITS | source / INCOMING_BUCKETS;
  for (u32 i = 0; i < INCOMING_DEPTH && key != NONE; i++) key = max(key, atomicMin(bucket + i, key));
}

INLINE u32 candidate_at(const Prune& job, u64 row, u32 i) {
  if (i >= TILE) return NONE;
  if (job.candidates) return job.candidates[u64(blockIdx.x) * TILE + i];
  if (i == 0) return row;
  if (i <= DEGREE) return job.edges[row * DEGREE + i - 1];
  u32 place = i - 1 - DEGREE;
  u32 key = place < INCOMING ? job.incoming[u64(blockIdx.x) * INCOMING + place] : NONE;
  return key == NONE ? NONE : key % (1 << SOURCE_BITS) * INCOMING_BUCKETS + place / INCOMING_DEPTH;
}

template <class Tile>
INLINE void prune(const Prune& job) {
  __shared__ u32 candidates[TILE], coded_at[TILE], warp_totals[WARP], count;
  __shared__ Factors factors[TILE];
  u64 row = job.first_row + blockIdx.x;
  u32 candidate = candidate_at(job, row, threadIdx.x);
  u32 place = block_sum_before(candidate != NONE, warp_totals);
  if (candidate != NONE) {
    candidates[place] = candidate;
    coded_at[place] = job.coded_by_place ? blockIdx.x * TILE + threadIdx.x : candidate;
  }
  if (threadIdx.x == TILE) count = place;
  __syncthreads();
  // The first barrier in measure_pairs covers this copy too.
  if (threadIdx.x < TILE)
    copy_async_8(factors + threadIdx.x, job.codes.factors + coded_at[min(threadIdx.x, count - 1)]);
  measure_pairs<Tile>(job.codes, coded_at, factors, count);
  if (warp_id() > 0) return;
  u32 edge = choose_edges(candidates, count, job.most_edges, job.alpha);
  job.edges[row * DEGREE + lane_id()] = edge;
  if (job.first_copies) {
    u32 first = NONE;
    for (u32 at = 1 + lane_id(); at < count; at += WARP)
      if (shared_at<float>(0)[at] <= 0) first = min(first, candidates[at]);
    first = __reduce_min_sync(ALL_LANES, first);
    if (lane_id() == 0) job.first_copies[blockIdx.x] = first;
  }
}

extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2) prune_bytes(const __grid_constant__ Prune job) {
  prune<ByteTile>(job);
}
extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
    prune_floats(const __grid_constant__ Prune job) {
  prune<FloatTile>(job);
}

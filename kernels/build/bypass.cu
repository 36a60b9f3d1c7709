// Mends the lists that lead to doomed rows, from those rows' own edges. src/graph/upkeep explains when.
#include "../distance/code_pair.cuh"
#include "../distance/scorers.cuh"
#include "../storage/filter.cuh"

HOST_TOO struct Bypass {
  const Descriptor* index;
  FilterArgs live;
  const u32* slots;  // no search reads their lists
  u32* masks;        // the places to drop; each gives way to the new length of its list
  u32 count, tries, short_list;
  float alpha, inversion;
  u32 unused;
};

// Distances from one stored row, in the space in which edges are chosen. A whole warp uses it.
struct LinkScorer {
  const Descriptor& index;
  u32 from;
  float inversion;
  bool by_codes;
  RowScorer rows;

  INLINE LinkScorer(const Bypass& job, u32 from, float* values, u32* room)
      : index(*job.index),
        from(from),
        inversion(job.inversion),
        by_codes(index.codes.data && (index.rows_on_host || !index.rows.data)),
        rows(index, {load(values), nullptr, room}) {
    if (index.metric == INNER_PRODUCT) rows.query.metric = SQUARED_L2;
  }

  INLINE float* load(float* values) const {
    __syncwarp();
    if (!by_codes) load_row<OneWarp>(index.rows, from, values, index.row_space.padded_dim);
    return values;
  }

  // As a walk's scorer.
  INLINE u64 operator()(u32 slot) const {
    u64 key = !by_codes      ? rows(slot)
              : slot == NONE ? NO_KEY
                             : make_key(CodePair(index, from, slot).apart, slot);
    if (key == NO_KEY || index.metric != INNER_PRODUCT) return key;
    // The angle stays, and the lengths are inverted.
    float a = fmaxf(index.lengths[from], 1e-15f);
    float b = fmaxf(index.lengths[slot_of(key)], 1e-15f);
    float across = fmaxf(distance_of(key) - (a - b) * (a - b), 0) / a / b;
    a = __powf(a, 1 - inversion);
    b = __powf(b, 1 - inversion);
    return make_key((a - b) * (a - b) + a * b * across, slot_of(key));
  }
};

INLINE u64 nearest_of(u64 key) {
#pragma unroll
  for (u32 bit = 1; bit < WARP; bit *= 2) key = min(key, __shfl_xor_sync(ALL_LANES, key, bit));
  return key;
}

// A warp for each list, with 2 padded_dim + WARP words of shared memory.
extern "C" __global__ void bypass(const __grid_constant__ Bypass job) {
  if (warp_in_grid() >= job.count) return;
  const Descriptor& index = *job.index;
  u32 padded_dim = index.row_space.padded_dim;
  float* values = shared_at<float>(0) + warp_id() * (2 * padded_dim + WARP);
  u32* room = (u32*)(values + 2 * padded_dim);
  u32 owner = job.slots[warp_in_grid()];
  u32 mask = job.masks[warp_in_grid()];
  u32* list = index.edges.list(owner);
  u32 old_edge = list[lane_id()];
  u32 edge = mask >> lane_id() & 1 ? NONE : old_edge;
  LinkScorer from_owner(job, owner, values, room);

  for (; mask; mask &= mask - 1) {
    u32 place = __ffs(mask) - 1;
    u32 slot = index.edges.list(__shfl_sync(ALL_LANES, old_edge, place))[lane_id()];
    bool is_new = slot != NONE && slot != owner && job.live.has(slot);
    for (u32 i = 0; i < DEGREE; i++) is_new &= __shfl_sync(ALL_LANES, edge, i) != slot;
    u64 candidate = from_owner(is_new ? slot : NONE);
    bool is_short = __popc(__ballot_sync(ALL_LANES, edge != NONE)) < job.short_list;
    u32 chosen = NONE;
    for (u32 turn = 0; turn < job.tries; turn++) {
      u64 nearest = nearest_of(candidate);
      if (nearest == NO_KEY) break;
      if (candidate == nearest) candidate = NO_KEY;
      u64 from_kept = nearest_of(LinkScorer(job, slot_of(nearest), values + padded_dim, room)(edge));
      // Copies of a kept row would close a clique.
      if (is_short && chosen == NONE && distance_of(from_kept) != 0) chosen = slot_of(nearest);
      if (from_kept == NO_KEY || job.alpha * distance_of(from_kept) > distance_of(nearest)) {
        chosen = slot_of(nearest);
        break;
      }
    }
    if (lane_id() == place) edge = chosen;
  }
  u32 filled = __ballot_sync(ALL_LANES, edge != NONE);
  list[edge != NONE ? lanes_before(filled) : __popc(filled) + lanes_before(~filled)] = edge;
  if (lane_id() == 0) job.masks[warp_in_grid()] = __popc(filled);
}

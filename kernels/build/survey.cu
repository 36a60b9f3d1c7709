// Measures each row's spacing, by which a walk tells a query that lies among the rows from an outlier.
#include "../distance/code_pair.cuh"
#include "../distance/exact.cuh"

// A walk takes the mean of many rows' spacings, so a few edges a row are enough.
HOST_TOO constexpr u32 SURVEYED_EDGES = 4;

HOST_TOO struct Survey {
  const Descriptor* index;
  const u32* slots;  // null for the first `count`
  u32 count, unused;

  INLINE u32 slot(u32 at) const { return slots ? slots[at] : at; }
};

// Where the `turn`-th surveyed edge of `slot` leads, or the slot itself if it has none.
INLINE u32 surveyed_edge(const Descriptor& index, u32 slot, u32 turn) {
  const u32* list = index.edges.list(slot);
  u32 edges = 0;
  for (u32 step = DEGREE; step; step /= 2)
    if (edges + step <= DEGREE && list[edges + step - 1] != NONE) edges += step;
  constexpr u32 APART = DEGREE / SURVEYED_EDGES;
  return edges ? list[(turn * APART + slot % APART) * edges / DEGREE] : slot;
}

// A warp for each row, with padded_dim floats of shared memory.
extern "C" __global__ void survey_rows(const __grid_constant__ Survey job) {
  if (warp_in_grid() >= job.count) return;
  const Descriptor& index = *job.index;
  u32 slot = job.slot(warp_in_grid());
  float* values = point_of_warp(index.row_space);
  load_row<OneWarp>(index.rows, slot, values, index.row_space.padded_dim);
  ExactQuery row(index, values, precise_dot(values, values, index.rows.dim));
  if (row.metric == INNER_PRODUCT) row.metric = SQUARED_L2;
  float spacing = warp_sum(row.distance(surveyed_edge(index, slot, lane_id() % SURVEYED_EDGES)) / WARP);
  if (lane_id() == 0) index.spacings[slot] = spacing;
}

// The same from the codes, with a thread for each edge.
extern "C" __global__ void survey_codes(const __grid_constant__ Survey job) {
  const Descriptor& index = *job.index;
  u64 row = thread_in_grid() / SURVEYED_EDGES;
  u32 slot = job.slot(min(row, u64(job.count - 1)));
  CodePair pair(index, slot, surveyed_edge(index, slot, lane_id() % SURVEYED_EDGES));
  float spacing = fmaxf(pair.apart - pair.noise, 0) / SURVEYED_EDGES;
  for (u32 bit = 1; bit < SURVEYED_EDGES; bit *= 2) spacing += __shfl_xor_sync(ALL_LANES, spacing, bit);
  if (row < job.count && lane_id() % SURVEYED_EDGES == 0)
    index.spacings[slot] = index.metric == COSINE ? spacing / 2 : spacing;
}

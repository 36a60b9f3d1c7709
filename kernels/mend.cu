// Changes to a graph that is already built: finding the rows that no path leads to, and linking new rows in.
#include "scorers.cuh"

struct Spread {
  const Descriptor* index;
  u32* levels;  // of each slot; 0 until it is reached
  u32* visits;  // the edges that lead to each slot from those reached
  u32* deepest;
  u32 level, entry_visits;
};

// One level of a breadth-first search from the entries, with a thread for each slot.
extern "C" __global__ void spread(const __grid_constant__ Spread job) {
  const Descriptor& index = *job.index;
  u64 at = thread_in_grid();
  auto visit = [&](u32 slot, u32 weight) {
    if (slot == NONE || atomicAdd(job.visits + slot, weight) > 0) return;
    job.levels[slot] = *job.deepest = job.level + 1;
  };
  if (job.level == 0) {
    if (at < index.entry_count) visit(index.entries[at], job.entry_visits);
  } else if (at < index.rows.count && job.levels[at] == job.level) {
    for (u32 i = 0; i < DEGREE; i++) visit(index.edges[at * DEGREE + i], 1);
  }
}

// A new row asks an old one for an edge. Its parent may not refuse.
struct Offer {
  u32 old_row, new_row, to_parent;
};

struct Adopt {
  const Descriptor* index;
  u32* edges;
  const u32* new_edges;  // the new rows' lists as they were before this launch, each with a place to spare
  const Offer* offers;   // in order of the old row
  const u32* starts;     // of each old row's offers, and their end
  u32 old_rows, first_new;
};

// The largest real key that a lane holds, or 0.
INLINE u64 farthest_of(u64 key) {
  u64 farthest = key == NO_KEY ? 0 : key;
#pragma unroll
  for (u32 bit = 1; bit < WARP; bit *= 2) farthest = max(farthest, __shfl_xor_sync(ALL_LANES, farthest, bit));
  return farthest;
}

// A warp for each old row, with padded_dim + WARP words of shared memory. A full list gives up an edge only
// for a new row that leads to the same place, so every row that could be reached still can be.
extern "C" __global__ void adopt(const __grid_constant__ Adopt job) {
  if (warp_in_grid() >= job.old_rows) return;
  const Descriptor& index = *job.index;
  u32 padded_dim = index.row_space.padded_dim;
  float* values = shared_at<float>(0) + warp_id() * (padded_dim + WARP);
  u32 first = job.starts[warp_in_grid()], end = job.starts[warp_in_grid() + 1];
  u32 row = job.offers[first].old_row, *place = job.edges + u64(row) * DEGREE + lane_id(), edge = *place;
  load_row<OneWarp>(index.rows, row, values, padded_dim);
  RowScorer measure(index, {values, nullptr, (u32*)(values + padded_dim)});

  for (u32 at = first; at < end; at++) {
    Offer offer = job.offers[at];
    if (u32 empty = __ballot_sync(ALL_LANES, edge == NONE)) {
      if (lane_id() == __ffs(empty) - 1) edge = offer.new_row;
      continue;
    }
    u32 theirs = job.new_edges[u64(offer.new_row - job.first_new) * DEGREE + lane_id()];
    bool shared = false;
    for (u32 i = 0; i < DEGREE; i++) shared |= __shfl_sync(ALL_LANES, theirs, i) == edge;
    u64 farthest = farthest_of(measure(shared || offer.to_parent ? edge : NONE));
    if (farthest == 0) continue;
    u32 dropped = slot_of(farthest);
    if (!offer.to_parent) {
      // Copies of a row would close a clique.
      float length = measure.query.distance(offer.new_row);
      if (length == 0 || length >= distance_of(farthest)) continue;
    } else if (!__any_sync(ALL_LANES, theirs == dropped)) {
      u32 spare = __ffs(__ballot_sync(ALL_LANES, theirs == NONE)) - 1;
      if (lane_id() == spare) job.edges[u64(offer.new_row) * DEGREE + spare] = dropped;
    }
    if (edge == dropped) edge = offer.new_row;
  }
  *place = edge;
}

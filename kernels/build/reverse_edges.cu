// Links new rows into a built graph, by edges back from the old rows that they link to.
#include "../distance/code_pair.cuh"
#include "../distance/scorers.cuh"

// An edge that an old row may take. It must, if it is the new row's parent.
HOST_TOO struct ReverseEdge {
  u32 old_row, new_row, to_parent;
  u32 new_list;  // the new row's place in `new_edges`
};

HOST_TOO struct AddReverseEdges {
  const Descriptor* index;
  DeviceEdges edges;     // no search reads the lists of the old rows, or of the new
  const u32* new_edges;  // the new rows' lists as they were before this launch, each with a place to spare
  const ReverseEdge* reversed;  // in order of the old row
  const u32* starts;            // of each old row's offers, and their end
  u32 old_rows, unused;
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
extern "C" __global__ void add_reverse_edges(const __grid_constant__ AddReverseEdges job) {
  if (warp_in_grid() >= job.old_rows) return;
  const Descriptor& index = *job.index;
  u32 padded_dim = index.row_space.padded_dim;
  float* values = shared_at<float>(0) + warp_id() * (padded_dim + WARP);
  u32 first = job.starts[warp_in_grid()];
  u32 end = job.starts[warp_in_grid() + 1];
  u32 row = job.reversed[first].old_row;
  u32* place = job.edges.list(row) + lane_id();
  u32 edge = *place;
  if (index.rows.data) load_row<OneWarp>(index.rows, row, values, padded_dim);
  RowScorer scorer(index, {values, nullptr, (u32*)(values + padded_dim)});
  auto measure = [&](u32 slot) {
    if (index.rows.data) return scorer(slot);
    return slot == NONE ? NO_KEY : make_key(CodePair(index, row, slot).apart, slot);
  };

  for (u32 at = first; at < end; at++) {
    ReverseEdge reverse = job.reversed[at];
    if (u32 empty = __ballot_sync(ALL_LANES, edge == NONE)) {
      if (lane_id() == __ffs(empty) - 1) edge = reverse.new_row;
      continue;
    }
    u32 theirs = job.new_edges[u64(reverse.new_list) * DEGREE + lane_id()];
    bool shared = false;
    for (u32 i = 0; i < DEGREE; i++) shared |= __shfl_sync(ALL_LANES, theirs, i) == edge;
    u64 farthest = farthest_of(measure(shared || reverse.to_parent ? edge : NONE));
    if (farthest == 0) continue;
    u32 dropped = slot_of(farthest);
    if (!reverse.to_parent) {
      // Copies of a row would close a clique.
      float length = distance_of(farthest_of(measure(lane_id() == 0 ? reverse.new_row : NONE)));
      if (length == 0 || length >= distance_of(farthest)) continue;
    } else if (!__any_sync(ALL_LANES, theirs == dropped)) {
      u32 spare = __ffs(__ballot_sync(ALL_LANES, theirs == NONE)) - 1;
      if (lane_id() == spare) job.edges.list(reverse.new_row)[spare] = dropped;
    }
    if (edge == dropped) edge = reverse.new_row;
  }
  *place = edge;
}

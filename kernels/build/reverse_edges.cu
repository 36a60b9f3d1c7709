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
  u32* detours;                 // for each offer: the old row's places that the new row leads to in two steps
  u32 old_rows, offers;
};

// A new edge may be this much longer than the one that it replaces. Lists that only ever got shorter edges
// would favour the rows that came first.
constexpr float LONGER = 1.15f;

// A warp for each offer, before any list changes. A detour passes only through slots below the old row's, so
// that no two rows each leave an edge to the other.
extern "C" __global__ void find_detours(const __grid_constant__ AddReverseEdges job) {
  if (warp_in_grid() >= job.offers) return;
  ReverseEdge reverse = job.reversed[warp_in_grid()];
  u32 edge = job.edges.list(reverse.old_row)[lane_id()];
  u32 theirs = job.new_edges[u64(reverse.new_list) * DEGREE + lane_id()];
  bool is_reached = false;
  for (u32 lanes = __ballot_sync(ALL_LANES, theirs < reverse.old_row); lanes; lanes &= lanes - 1) {
    const uint4* onward = (const uint4*)job.edges.list(__shfl_sync(ALL_LANES, theirs, __ffs(lanes) - 1));
#pragma unroll
    for (u32 i = 0; i < DEGREE / 4; i++) {
      uint4 to = onward[i];
      is_reached |= to.x == edge || to.y == edge || to.z == edge || to.w == edge;
    }
  }
  u32 places = __ballot_sync(ALL_LANES, is_reached);
  if (lane_id() == 0) job.detours[warp_in_grid()] = places;
}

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
  u32 first_edge = *place;
  u32 edge = first_edge;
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
    bool is_reached = edge == first_edge && job.detours[at] >> lane_id() & 1;
    for (u32 i = 0; i < DEGREE; i++) is_reached |= __shfl_sync(ALL_LANES, theirs, i) == edge;
    u64 key = measure(is_reached || reverse.to_parent ? edge : NONE);
    u64 farthest = farthest_of(key);
    if (farthest == 0) continue;
    float length = distance_of(farthest_of(measure(lane_id() == 0 ? reverse.new_row : NONE)));
    // Pruning puts last the edges that a walk needs least.
    u32 longer = __ballot_sync(ALL_LANES, is_reached && distance_of(key) > length);
    u32 dropped = longer ? __shfl_sync(ALL_LANES, edge, WARP - 1 - __clz(longer)) : slot_of(farthest);
    if (!reverse.to_parent) {
      // Copies of a row would close a clique. Under the inner product a ratio of distances means nothing.
      if (length == 0 || length >= fmaxf(distance_of(farthest), LONGER * distance_of(farthest))) continue;
    } else if (!__any_sync(ALL_LANES, theirs == dropped)) {
      u32 spare = __ffs(__ballot_sync(ALL_LANES, theirs == NONE)) - 1;
      if (lane_id() == spare) job.edges.list(reverse.new_row)[spare] = dropped;
    }
    if (edge == dropped) edge = reverse.new_row;
  }
  *place = edge;
}

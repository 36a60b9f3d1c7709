// Copies lists of edges: between their places and a dense array, or from one of their places to another.
#include "descriptor.cuh"

HOST_TOO enum ListCopy : u32 { READ, WRITE, TO_POOL, TO_HOME };

HOST_TOO struct CopyLists {
  DeviceEdges edges;
  const u32* slots;  // null for those from `first` on
  u32* dense;        // TO_POOL: the place `first` of a pool, which need not be the one that they are in
  u32 first, count;
  ListCopy kind;
  u32 unused;
};

// A warp for each list.
extern "C" __global__ void copy_lists(const __grid_constant__ CopyLists job) {
  u32 at = warp_in_grid();
  if (at >= job.count) return;
  u32 slot = job.slots ? job.slots[at] : job.first + at;
  u32* list = job.edges.list(slot);
  u32* dense = job.kind == TO_HOME ? job.edges.at_home(slot) : job.dense + u64(at) * DEGREE;
  if (job.kind == WRITE) list[lane_id()] = dense[lane_id()];
  else dense[lane_id()] = list[lane_id()];
  __syncwarp();
  if (lane_id() == 0 && job.kind >= TO_POOL)
    job.edges.ends[slot] = job.kind == TO_POOL ? job.first + at + 1 : 0;
}

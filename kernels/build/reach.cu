// Finds the rows of a new graph that no path leads to, and those that few edges do.
#include "../storage/descriptor.cuh"

HOST_TOO struct BfsLevel {
  const Descriptor* index;
  u32* levels;  // of each slot; 0 until it is reached
  u32* visits;  // the edges that lead to each slot from those reached
  u32* deepest;
  u32 level, entry_visits;
};

// One level of a breadth-first search from the entries, with a thread for each slot.
extern "C" __global__ void bfs_level(const __grid_constant__ BfsLevel job) {
  const Descriptor& index = *job.index;
  u64 at = thread_in_grid();
  auto visit = [&](u32 slot, u32 weight) {
    if (slot == NONE || atomicAdd(job.visits + slot, weight) > 0) return;
    job.levels[slot] = *job.deepest = job.level + 1;
  };
  if (job.level == 0) {
    if (at < index.entry_count) visit(index.entries[at], job.entry_visits);
  } else if (at < index.rows.count && job.levels[at] == job.level) {
    for (u32 i = 0; i < DEGREE; i++) visit(index.edges.at_home(at)[i], 1);
  }
}

// Moves rows: into the index's order, or between chosen slots and a dense array.
#include "../common/warp.cuh"

// In 16-byte pieces.
HOST_TOO struct CopyColumns {
  const uint4* from;
  uint4* to;
  const u32* sources;  // the row that each row takes its columns from; null for the same row
  const u32* targets;  // the row that each gives them to; the same
  u32 from_stride, to_stride, columns, rows;
};

extern "C" __global__ void copy_columns(const __grid_constant__ CopyColumns job) {
  u64 row = thread_in_grid() / job.columns;
  u64 column = thread_in_grid() % job.columns;
  if (row >= job.rows) return;
  u64 source = job.sources ? job.sources[row] : row;
  u64 target = job.targets ? job.targets[row] : row;
  job.to[target * job.to_stride + column] = job.from[source * job.from_stride + column];
}

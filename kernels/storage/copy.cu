// Moves rows: into the index's order, or between chosen slots and a dense array.
#include "../common/warp.cuh"

// In pieces of 16 bytes, or for copy_words of 4.
HOST_TOO struct CopyColumns {
  const u8* from;
  u8* to;
  const u32* sources;  // the row that each row takes its columns from; null for the same row
  const u32* targets;  // the row that each gives them to; the same
  u32 from_stride, to_stride, columns, rows;
};

template <class Piece>
INLINE void copy_pieces(const CopyColumns& job) {
  u64 row = thread_in_grid() / job.columns;
  u64 column = thread_in_grid() % job.columns;
  if (row >= job.rows) return;
  u64 source = job.sources ? job.sources[row] : row;
  u64 target = job.targets ? job.targets[row] : row;
  ((Piece*)job.to)[target * job.to_stride + column] =
      ((const Piece*)job.from)[source * job.from_stride + column];
}

extern "C" __global__ void copy_columns(const __grid_constant__ CopyColumns job) { copy_pieces<uint4>(job); }
extern "C" __global__ void copy_words(const __grid_constant__ CopyColumns job) { copy_pieces<u32>(job); }

// Codes stored rows: a warp for each, with padded_dim floats of shared memory.
#include "coding.cuh"

HOST_TOO struct EncodeRows {
  DeviceRows rows;
  CodingSpace space;
  DeviceCodes codes;
  const u32* chosen;   // the rows to code, or NONE for none; null for all, in order
  u32* first_bad_row;  // may be null
  u32 count, unused;
};

extern "C" __global__ void encode_rows(const __grid_constant__ EncodeRows job) {
  u32 at = warp_in_grid();
  if (at >= job.count) return;
  u32 row = job.chosen ? job.chosen[at] : at;
  if (row == NONE) return;
  bool valid = encode_row(job.rows, row, job.space, ESTIMATE, job.codes, at, point_of_warp(job.space));
  if (!valid && job.first_bad_row && lane_id() == 0) atomicMin(job.first_bad_row, row);
}

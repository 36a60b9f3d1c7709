// Codes stored rows: a warp for each, with padded_dim floats of shared memory.
#include "coding.cuh"

HOST_TOO struct EncodeRows {
  DeviceRows rows;
  CodingSpace space;
  DeviceCodes codes;  // with no data, to take only notes
  const u32* chosen;  // the rows to code, or NONE for none; null for all, in order
  RowNote* notes;     // may be null
  u32 count;
  DistanceKind kind;
};

extern "C" __global__ void encode_rows(const __grid_constant__ EncodeRows job) {
  u32 at = warp_in_grid();
  if (at >= job.count) return;
  u32 row = job.chosen ? job.chosen[at] : at;
  if (row == NONE) return;
  float* point = point_of_warp(job.space);
  if (job.notes) {
    load_row<OneWarp>(job.rows, row, point, job.space.padded_dim);
    float length = sqrt(precise_dot(point, point, job.rows.dim));
    bool is_zero = place_in<OneWarp>(job.space, point, point) == 0;
    float from_centre = precise_dot(point, point, job.rows.dim) + is_zero;
    if (lane_id() == 0) job.notes[at] = {length, from_centre, 0};
    __syncwarp();
  }
  if (job.codes.data) encode_row(job.rows, row, job.space, job.kind, job.codes, at, point);
}

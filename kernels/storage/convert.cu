// Takes a caller's rows in: checks their values, and stores them in the index's type and padding.
#include "coding.cuh"

HOST_TOO struct ConvertRows {
  DeviceRows from, to;  // the second with no data, only to check the first
  u32* first_bad_row;
};

// Says whether the type holds each value: a byte exactly, and a half within its range.
template <class T>
INLINE bool narrow(const float* values, const DeviceRows& to, u32 row) {
  bool fits = true;
  for (u32 i = lane_id(); i < to.stride / sizeof(T); i += WARP) {
    T narrowed = T(values[i]);
    fits &= sizeof(T) == 1 ? float(narrowed) == values[i] : fabsf(float(narrowed)) <= MAX_MAGNITUDE;
    ((T*)to.row(row))[i] = narrowed;
  }
  return fits;
}

INLINE bool store_row(const float* values, const DeviceRows& to, u32 row) {
  switch (to.element) {
    case F32: return narrow<float>(values, to, row);
    case F16: return narrow<__half>(values, to, row);
    case BF16: return narrow<Bf16>(values, to, row);
    case BIT:
      for (u32 i = lane_id(); i < to.stride; i += WARP) to.row(row)[i] = pack_bits(values, to.dim, i);
      return true;
    case I8: return narrow<signed char>(values, to, row);
    default: return narrow<u8>(values, to, row);
  }
}

// A warp for each row, with padded_dim floats of shared memory.
extern "C" __global__ void convert_rows(const __grid_constant__ ConvertRows job) {
  u32 row = warp_in_grid();
  if (row >= job.from.count) return;
  u32 padded_dim = (job.from.dim + 127) / 128 * 128;
  float* values = shared_at<float>(0) + warp_id() * padded_dim;
  bool valid = load_row<OneWarp>(job.from, row, values, padded_dim);
  if (!valid || (job.to.data && !store_row(values, job.to, row))) atomicMin(job.first_bad_row, row);
}

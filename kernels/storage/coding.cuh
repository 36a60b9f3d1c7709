// Turns a row into a short code, in shared memory: transform, centre, rotate, round. The random rotation and
// the unbiased estimator are RaBitQ's (Gao and Long, SIGMOD 2024), here with 4 or 8 bits a value.
#pragma once
#include "../common/ptx.cuh"
#include "descriptor.cuh"

HOST_TOO constexpr float MAX_MAGNITUDE = 1e16f;

// The threads that work on a row together. The result is the same for both groups.
struct OneWarp {
  static INLINE u32 thread() { return lane_id(); }
  static INLINE u32 threads() { return WARP; }
  static INLINE void sync() { __syncwarp(); }
  static INLINE bool all(bool holds) {
    __syncwarp();
    return __all_sync(ALL_LANES, holds);
  }
};

struct WholeBlock {
  static INLINE u32 thread() { return threadIdx.x; }
  static INLINE u32 threads() { return blockDim.x; }
  static INLINE void sync() { __syncthreads(); }
  static INLINE bool all(bool holds) { return __syncthreads_and(holds); }
};

template <class Group, class T>
INLINE bool widen(const T* row, u32 dim, float* values, u32 padded_dim) {
  constexpr u32 IN_FLIGHT = 12;
  bool valid = true;
  for (u32 first = Group::thread(); first < padded_dim; first += IN_FLIGHT * Group::threads()) {
    T loaded[IN_FLIGHT];
#pragma unroll
    for (u32 j = 0, i = first; j < IN_FLIGHT; j++, i += Group::threads())
      loaded[j] = i < dim ? row[i] : T(0.f);
#pragma unroll
    for (u32 j = 0, i = first; j < IN_FLIGHT; j++, i += Group::threads()) {
      valid &= fabsf(float(loaded[j])) <= MAX_MAGNITUDE;
      if (i < padded_dim) values[i] = loaded[j];
    }
  }
  return Group::all(valid);
}

template <class Group>
INLINE bool widen_bits(const Bits* row, u32 dim, float* values, u32 padded_dim) {
#pragma unroll 4
  for (u32 i = Group::thread(); i < padded_dim; i += Group::threads())
    values[i] = i < dim ? row[i / 8].packed >> i % 8 & 1 : 0;
  return Group::all(true);
}

// Byte `at` of the row that has these `dim` values, or 0 past its end.
INLINE u8 pack_bits(const float* values, u32 dim, u32 at) {
  u32 packed = 0;
  if (8 * at < dim)
#pragma unroll 1
    for (u32 bit = 0; bit < 8; bit++) packed |= u32(values[8 * at + bit]) << bit;
  return packed;
}

// Copies a row to floats, padded with zeros, and says whether its values are valid.
template <class Group>
INLINE bool load_row(const DeviceRows& rows, u32 i, float* values, u32 padded_dim) {
  const u8* row = rows.row(i);
  switch (rows.element) {
    case F32: return widen<Group>((const float*)row, rows.dim, values, padded_dim);
    case F16: return widen<Group>((const __half*)row, rows.dim, values, padded_dim);
    case BF16: return widen<Group>((const Bf16*)row, rows.dim, values, padded_dim);
    case BIT: return widen_bits<Group>((const Bits*)row, rows.dim, values, padded_dim);
    case I8: return widen<Group>((const signed char*)row, rows.dim, values, padded_dim);
    default: return widen<Group>(row, rows.dim, values, padded_dim);
  }
}

// In doubles, since the squares of small floats underflow.
INLINE double precise_dot(const float* a, const float* b, u32 count) {
  double sum = 0;
  for (u32 i = lane_id(); i < count; i += WARP) sum += double(a[i]) * b[i];
  return warp_sum(sum);
}

// What the transform multiplies a row by.
INLINE double gain_of(const CodingSpace& space, const float* row) {
  if (space.transform == KEEP) return 1;
  double square = precise_dot(row, row, space.padded_dim);
  if (space.transform == INVERT) return __powf(fmax(square, 1e-30), space.inversion / -2);
  return square > 0 ? space.length * rsqrt(square) : 0;
}

// For one warp, `row` and `point` may be the same. Gives the row's gain.
template <class Group>
INLINE double place_in(const CodingSpace& space, const float* row, float* point) {
  double gain = gain_of(space, row);
#pragma unroll 4
  for (u32 i = Group::thread(); i < space.padded_dim; i += Group::threads()) {
    float centre = space.centre ? space.centre[i] : 0.f;
    point[i] = space.transform == KEEP ? row[i] - centre : float(row[i] * gain - centre);
  }
  Group::sync();
  return gain;
}

INLINE u32 scramble(u32 x) {
  x = (x ^ x >> 15) * 0x2c1b3c6du;
  x = (x ^ x >> 12) * 0x297a2d39u;
  return x ^ x >> 15;
}

// Flips signs at random, then applies the Hadamard matrix, on the 128 values `step` apart.
INLINE void mix_128(float* values, u32 step, u32 salt) {
  constexpr float NORMALISE = 0.08838834764831845f;  // 128^-0.5
  u32 signs = scramble((salt + 1) * WARP + lane_id());
  float v[4];
#pragma unroll
  for (u32 j = 0; j < 4; j++)
    v[j] = values[(j * WARP + lane_id()) * step] * (signs >> j & 1 ? -NORMALISE : NORMALISE);
  float a = v[0] + v[1];
  float b = v[0] - v[1];
  float c = v[2] + v[3];
  float d = v[2] - v[3];
  v[0] = a + c;
  v[1] = b + d;
  v[2] = a - c;
  v[3] = b - d;
#pragma unroll
  for (u32 bit = 1; bit < WARP; bit *= 2) {
    float sign = lane_id() & bit ? -1.f : 1.f;
#pragma unroll
    for (u32 j = 0; j < 4; j++) v[j] = fmaf(sign, v[j], __shfl_xor_sync(ALL_LANES, v[j], bit));
  }
#pragma unroll
  for (u32 j = 0; j < 4; j++) values[(j * WARP + lane_id()) * step] = v[j];
}

// A fixed rotation after which all values are about equally large, so that one step size suits them.
// It mixes each run of 128 values, then across the runs.
template <class Group>
INLINE void rotate(float* point, u32 padded_dim) {
  u32 runs = padded_dim / 128;
  u32 warp = Group::thread() / WARP;
  u32 warps = Group::threads() / WARP;
  for (u32 run = warp; run < runs; run += warps) mix_128(point + run * 128, 1, run);
  Group::sync();
  for (u32 run = warp; run < runs; run += warps) mix_128(point + run, runs, runs + run);
  Group::sync();
}

// Rounding moves each value by about this many steps.
constexpr float ROUNDING_ERROR = 0.32f;

// Sums over a point and its code, both in units of the step.
struct Rounding {
  float point_square = 0;
  float overlap = 0;
  float error_square = 0;

  INLINE void add(float x, float code) {
    point_square += x * x;
    overlap += x * code;
    error_square += (x - code) * (x - code);
  }

  // This scale leaves the error at right angles to the point, where it least disturbs near distances.
  INLINE Factors estimate(float step, float norm_weight) const {
    float square = warp_sum(point_square);
    float along = warp_sum(overlap);
    return {norm_weight * square * step * step, along > 0 ? step * (square / along) : 0.f};
  }

  // With these factors a coded distance is never above the true one. For points p and q with errors
  // e and f, the coded 2 p.q is off by at most 2 (|p||f| + |q||e| + |e||f|). Bounding each product
  // by 2 |p||f| <= SHARE |p|^2 + |f|^2 / SHARE splits that into a term for each point.
  INLINE Factors lower_bound(float step, float norm_weight) const {
    constexpr float SHARE = 1.f / 128;
    constexpr float FLOAT_ERROR = 1e-4f;
    constexpr float UNDERFLOW = 1e-36f;
    float square = warp_sum(point_square);
    float error = warp_sum(error_square);
    float bias = (norm_weight - SHARE - FLOAT_ERROR) * square - (1 / SHARE + 1) * error;
    return {bias * step * step - UNDERFLOW, step};
  }
};

INLINE float inverse_of(float step) { return step > 1e-30f ? 1 / step : 0.f; }

// A code that is to be projected has its point's squared length as its bias, under any metric.
HOST_TOO enum DistanceKind : u32 { ESTIMATE, LOWER_BOUND, TO_PROJECT };

INLINE Factors round_to_bytes(const float* point, const CodingSpace& space, DistanceKind kind, u32* code) {
  float largest = 0;
  for (u32 word = lane_id(); word < space.padded_dim / 4; word += WARP) {
    float4 four = ((const float4*)point)[word];
    largest = fmaxf(largest, fmaxf(fmaxf(fabsf(four.x), fabsf(four.y)), fmaxf(fabsf(four.z), fabsf(four.w))));
  }
  float step = __uint_as_float(__reduce_max_sync(ALL_LANES, __float_as_uint(largest))) / 127;
  float inverse = inverse_of(step);
  Rounding rounding;
  for (u32 word = lane_id(); word < space.padded_dim / 4; word += WARP) {
    float4 four = ((const float4*)point)[word];
    float x[4] = {four.x * inverse, four.y * inverse, four.z * inverse, four.w * inverse};
    u32 packed = 0;
#pragma unroll
    for (u32 j = 0; j < 4; j++) {
      float level = rintf(x[j]);
      rounding.add(x[j], level);
      packed |= (int(level) & 0xff) << 8 * j;
    }
    code[word] = packed;
  }
  return kind == LOWER_BOUND ? rounding.lower_bound(step, space.norm_weight)
                             : rounding.estimate(step, kind == TO_PROJECT ? 1 : space.norm_weight);
}

// A nibble n stands for n - NIBBLE_MIDDLE steps.
constexpr float NIBBLE_MIDDLE = 7.5f;

// The first half of the point goes to the low nibbles, and the second half to the high ones.
INLINE Factors round_to_nibbles(const float* point, const CodingSpace& space, u32* code) {
  constexpr float BEST_STEP = 0.3352f;  // for 16 even levels on a normal variable, in deviations
  float square = 0;
  for (u32 i = lane_id(); i < space.padded_dim; i += WARP) square += point[i] * point[i];
  float step = BEST_STEP * sqrtf(warp_sum(square) / space.padded_dim);
  float inverse = inverse_of(step);
  Rounding rounding;
  for (u32 word = lane_id(); word < space.padded_dim / 8; word += WARP) {
    u32 packed = 0;
#pragma unroll
    for (u32 j = 0; j < 8; j++) {
      float x = point[j % 2 * space.padded_dim / 2 + word * 4 + j / 2] * inverse;
      float level = fminf(fmaxf(rintf(x + NIBBLE_MIDDLE), 0.f), 15.f);
      rounding.add(x, level - NIBBLE_MIDDLE);
      packed |= u32(level) << 4 * j;
    }
    code[word] = packed;
  }
  return rounding.estimate(step, space.norm_weight);
}

// Stores a point, which has been rotated unless the codes are floats.
INLINE void store_code(const float* point, const CodingSpace& space, DistanceKind kind,
                       const DeviceCodes& codes, u32 at) {
  u32* code = (u32*)codes.row(at);
  Factors factors = {0, 1};
  if (codes.bits == 4) factors = round_to_nibbles(point, space, code);
  else if (codes.bits == 8) factors = round_to_bytes(point, space, kind, code);
  else
    for (u32 i = lane_id(); i < codes.stride / 4; i += WARP) code[i] = __float_as_uint(point[i]);
  // Under the inner product, a row far longer than most may be the answer although its code puts it last. It
  // gets the benefit of the most that rounding can err by, so that a walk measures it.
  if (space.norm_weight == 0 && space.transform == KEEP && kind == ESTIMATE &&
      sqrt(precise_dot(point, point, space.padded_dim)) > 64 * space.length)
    factors.bias -= sqrtf(space.padded_dim) * factors.scale * space.length;
  if (lane_id() == 0) codes.factors[at] = factors;
}

// A row of bits is its own code. With its count of ones as the bias, a product gives the exact distance.
INLINE void copy_bits(const DeviceRows& rows, u32 row, const DeviceCodes& codes, u32 at) {
  u32 ones = 0;
  for (u32 i = lane_id(); i < codes.stride; i += WARP) {
    u8 byte = i < rows.dim / 8 ? rows.row(row)[i] : 0;
    codes.row(at)[i] = byte;
    ones += __popc(byte);
  }
  ones = __reduce_add_sync(ALL_LANES, ones);
  if (lane_id() == 0) codes.factors[at] = {float(ones), 1};
}

// Codes one row, using `point` as working space. An invalid row gets a zero code.
INLINE void encode_row(const DeviceRows& rows, u32 row, const CodingSpace& space, DistanceKind kind,
                       const DeviceCodes& codes, u32 at, float* point) {
  if (codes.bits == 1) return copy_bits(rows, row, codes, at);
  double gain = 1;
  if (load_row<OneWarp>(rows, row, point, space.padded_dim)) gain = place_in<OneWarp>(space, point, point);
  else
    for (u32 i = lane_id(); i < space.padded_dim; i += WARP) point[i] = 0;
  __syncwarp();
  if (codes.bits != 32) rotate<OneWarp>(point, space.padded_dim);
  store_code(point, space, kind, codes, at);
  // Under cosine a zero row is at right angles to every row: at 2 from them here, where the origin is at 1.
  if (gain == 0 && kind != LOWER_BOUND && lane_id() == 0) codes.factors[at].bias += space.norm_weight;
}

// What coding finds out about a row.
HOST_TOO struct RowNote {
  float length;
  float from_centre;  // the squared length of its point
  float tail;         // how much of that a short code leaves out
};

// For kernels that give each warp padded_dim floats of shared memory.
INLINE float* point_of_warp(const CodingSpace& space) {
  return shared_at<float>(0) + warp_id() * space.padded_dim;
}

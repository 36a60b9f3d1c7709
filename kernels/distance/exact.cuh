// Distances from the stored rows themselves: the ones that a caller gets.
#pragma once
#include "../common/keys.cuh"
#include "../storage/coding.cuh"

INLINE float4 load_four(const float* row, u32 i) { return __ldg((const float4*)row + i); }

INLINE float4 load_four(const __half* row, u32 i) {
  uint2 bits = __ldg((const uint2*)row + i);
  auto half = [](u32 bits) { return __half2float(__ushort_as_half(u16(bits))); };
  return {half(bits.x), half(bits.x >> 16), half(bits.y), half(bits.y >> 16)};
}

INLINE float4 load_four(const Bf16* row, u32 i) {
  uint2 bits = __ldg((const uint2*)row + i);
  return {__uint_as_float(bits.x << 16), __uint_as_float(bits.x & 0xffff0000u), __uint_as_float(bits.y << 16),
          __uint_as_float(bits.y & 0xffff0000u)};
}

INLINE float4 load_four(const Bits* row, u32 i) {
  u32 bits = __ldg((const u32*)row + i / 8) >> i % 8 * 4;
  return {float(bits & 1), float(bits >> 1 & 1), float(bits >> 2 & 1), float(bits >> 3 & 1)};
}

template <class Byte>
INLINE float4 load_four(const Byte* row, u32 i) {
  u32 bits = __ldg((const u32*)row + i);
  return {float(Byte(bits)), float(Byte(bits >> 8)), float(Byte(bits >> 16)), float(Byte(bits >> 24))};
}

INLINE double add_products(float4 a, float4 b, double sum) {
  return sum + double(a.x) * b.x + double(a.y) * b.y + double(a.z) * b.z + double(a.w) * b.w;
}

// Differences cancel nothing, so squared L2 sums floats. The other metrics need doubles.
template <class T>
INLINE float measure_four(const DeviceRows& rows, MetricTag metric, const float* query, double query_square,
                          u32 slot) {
  const T* row[4];
#pragma unroll
  for (u32 r = 0; r < 4; r++) row[r] = (const T*)rows.row(__shfl_sync(ALL_LANES, slot, r));
  if (metric == SQUARED_L2) {
    float squares[4] = {};
    for (u32 i = lane_id(); i * 4 < rows.dim; i += WARP) {
      float4 q = ((const float4*)query)[i];
#pragma unroll
      for (u32 r = 0; r < 4; r++) {
        float4 v = load_four(row[r], i);
        float x = v.x - q.x;
        float y = v.y - q.y;
        float z = v.z - q.z;
        float w = v.w - q.w;
        squares[r] += x * x + y * y + z * z + w * w;
      }
    }
    return warp_sum(quad_sums(squares), 4);
  }
  double dots[4] = {};
  double squares[4] = {};
  for (u32 i = lane_id(); i * 4 < rows.dim; i += WARP) {
    float4 q = ((const float4*)query)[i];
#pragma unroll
    for (u32 r = 0; r < 4; r++) {
      float4 v = load_four(row[r], i);
      dots[r] = add_products(v, q, dots[r]);
      if (metric == COSINE) squares[r] = add_products(v, v, squares[r]);
    }
  }
  double dot = warp_sum(quad_sums(dots), 4);
  if (metric == INNER_PRODUCT) return 0 - dot;
  double both_squares = warp_sum(quad_sums(squares), 4) * query_square;
  return both_squares > 0 ? fmax(1 - dot * rsqrt(both_squares), 0.) : 1;
}

// How one query's distances between codes relate to the exact ones. A whole warp makes it.
struct CodedUnits {
  double scale = 1;
  double offset = 0;

  INLINE CodedUnits(const Descriptor& index, const float* query) {
    if (index.metric == COSINE) scale = 2;
    if (index.metric != INNER_PRODUCT) return;
    scale = 2 * gain_of(index.query_space, query);
    offset = precise_dot(query, index.row_space.centre, index.rows.dim);
  }

  INLINE float coded(double exact) const { return scale * (exact + offset); }
  INLINE float exact(double coded) const { return scale > 0 ? coded / scale - offset : FAR; }
};

// A query as floats in shared memory, padded with zeros.
struct ExactQuery {
  DeviceRows rows;
  MetricTag metric;
  const float* values;
  double square;
  bool is_over_bus;

  INLINE ExactQuery(const Descriptor& index, const float* values, double square)
      : rows(index.rows),
        metric(index.metric),
        values(values),
        square(square),
        is_over_bus(index.rows_on_host) {}

  INLINE ExactQuery(const Descriptor& index, const float* values)
      : ExactQuery(index, values, index.metric == COSINE ? precise_dot(values, values, index.rows.dim) : 0) {}

  // Over the bus, a prefetch only has the row read twice.
  INLINE void prefetch(u32 slot) const {
    if (is_over_bus) return;
    for (u32 offset = 0; offset < rows.stride; offset += 128) prefetch_to_l2(rows.row(slot) + offset);
  }

  // A warp measures four rows at once. Lane i names row i % 4, and gets its distance.
  INLINE float distance(u32 slot) const {
    switch (rows.element) {
      case F32: return measure_four<float>(rows, metric, values, square, slot);
      case F16: return measure_four<__half>(rows, metric, values, square, slot);
      case BF16: return measure_four<Bf16>(rows, metric, values, square, slot);
      case BIT: return measure_four<Bits>(rows, SQUARED_L2, values, square, slot);
      case I8: return measure_four<signed char>(rows, metric, values, square, slot);
      default: return measure_four<u8>(rows, metric, values, square, slot);
    }
  }

  // Gives `count` keys in shared memory their exact distances. The whole block calls it.
  INLINE void rescore(u64* keys, u32 count) const {
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) prefetch(slot_of(keys[i]));
    __syncthreads();
    for (u32 first = warp_id() * 4; first < count; first += warps_in_block() * 4) {
      u32 at = first + lane_id() % 4;
      u32 slot = slot_of(keys[min(at, count - 1)]);
      float exact = distance(slot);
      __syncwarp();
      if (lane_id() < 4 && at < count) keys[at] = make_key(exact, slot);
    }
    __syncthreads();
  }
};

// One copy of that for all the places in a walk that need it.
__device__ __noinline__ void rescore_keys(const Descriptor& index, const float* values, u64* keys,
                                          u32 count) {
  __builtin_assume(__isShared(values) && __isShared(keys));
  ExactQuery(index, values).rescore(keys, count);
}

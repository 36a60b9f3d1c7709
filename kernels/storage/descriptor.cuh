// How an index lies in device memory.
#pragma once
#include "../common/warp.cuh"

HOST_TOO enum ElementTag : u32 { F32, F16, I8, U8, BF16, BIT };
HOST_TOO enum MetricTag : u32 { SQUARED_L2, COSINE, INNER_PRODUCT };
HOST_TOO enum Transform : u32 { KEEP, TO_LENGTH, INVERT };

// The high half of a float.
struct Bf16 {
  u16 bits;

  Bf16() = default;
  // To the nearest, and a tie to the even one.
  INLINE explicit Bf16(float x)
      : bits((__float_as_uint(x) + 0x7fff + (__float_as_uint(x) >> 16 & 1)) >> 16) {}
  INLINE operator float() const { return __uint_as_float(u32(bits) << 16); }
};

// Eight values that are 0 or 1, the lowest bit first. Their squared L2 distance is the Hamming distance.
struct Bits {
  u8 packed;
};

// Rows as the caller gave them. Stored rows are padded with zeros to a multiple of 16 bytes.
HOST_TOO struct DeviceRows {
  u8* data;
  u32 count, dim, stride;
  ElementTag element;

  INLINE u8* row(u32 i) const { return data + u64(i) * stride; }
};

// Maps rows to points whose squared L2 distances rank as the metric does.
HOST_TOO struct CodingSpace {
  const float* centre;  // padded_dim values, taken off after the transform; may be null
  Transform transform;
  u32 padded_dim;     // a multiple of 128
  float length;       // of a row after TO_LENGTH; under the inner product, of a typical point
  float norm_weight;  // 0 leaves the points' norms out of a distance, for the inner product
  float inversion;    // INVERT divides a row by this power of its length
  u32 unused;
};

// The distance of coded points a and b is a.bias + b.bias - 2 a.scale b.scale dot(a, b).
struct __align__(8) Factors {
  float bias, scale;
};

HOST_TOO struct DeviceCodes {
  u8* data;
  Factors* factors;
  u32 stride;  // in bytes
  u32 bits;    // a value: 1 for rows of bits, 4, 8, or 32 for plain floats

  INLINE u8* row(u32 i) const { return data + u64(i) * stride; }
};

// What makes a short code of a point's whole one; see projection.cuh.
HOST_TOO struct Projection {
  DeviceCodes axes;  // one for each value of the short code
  const float* tail_axis;
  u32 values;  // a multiple of 128, or 0 for no projection
  u32 unused;
};

// A write never changes a list that a search may read. It moves the list to a pool, and a later one moves it
// home again.
HOST_TOO struct DeviceEdges {
  u32* home;
  u32* pool;
  u32* ends;  // for each slot: 0, or one past its list's place in the pool; null if no list has moved

  INLINE u32* at_home(u32 slot) const { return home + u64(slot) * DEGREE; }

  INLINE u32* list(u32 slot) const {
    u32 end = ends ? ends[slot] : 0;
    return end ? pool + u64(end - 1) * DEGREE : at_home(slot);
  }

  // A lane's edge of `slot`, given what lies at its home. That is read first, so that the two reads overlap.
  INLINE u32 edge(u32 slot, u32 from_home) const {
    u32 end = ends ? __ldg(ends + slot) : 0;
    return end ? __ldg(pool + u64(end - 1) * DEGREE + lane_id()) : from_home;
  }

  INLINE u32 edge(u32 slot) const { return edge(slot, __ldg(at_home(slot) + lane_id())); }
};

// A pass over `rows` rows in an order with no runs of near slots. `step` is coprime to `rows`.
HOST_TOO struct Shuffle {
  u32 first, step;

  INLINE u32 row(u32 position, u32 rows) const { return (first + u64(position) * step) % rows; }
};

// One snapshot of an index. It lives in device memory, and every search kernel reads it there.
HOST_TOO struct Descriptor {
  DeviceRows rows;  // with no data, if they are on disk
  CodingSpace row_space, query_space;
  Projection projection;
  DeviceCodes codes, entry_codes;  // both short, if there is a projection
  DeviceCodes scan_codes;          // what a scan reads: `codes`, or whole ones beside those
  DeviceEdges edges;
  const u64* ids;  // null in the searches of a build or a write
  // Of each row: how far off its edges lead, and under the inner product its length.
  float* spacings;
  float* lengths;
  const u32* entries;
  u32 entry_count;
  MetricTag metric;
  u32 rows_on_host;
  // Short codes that put a query's nearest rows this much too near have misled its walk: those rows, or the
  // query, lie off the axes.
  float most_shift;

  INLINE bool has_short_codes() const { return projection.values > 0; }
};

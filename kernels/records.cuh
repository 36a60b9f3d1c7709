// Records that the host fills and several kernels read. src/cuda/compute/records.rs mirrors them.
#pragma once
#include "common.cuh"

enum Element : u32 { F32, F16, I8, U8 };
enum Metric : u32 { SQUARED_L2, COSINE, INNER_PRODUCT };
enum Transform : u32 { KEEP, TO_LENGTH, INVERT };

// Rows as the caller gave them. Stored rows are padded with zeros to a multiple of 16 bytes.
struct Rows {
  u8* data;
  u32 count, dim, stride;
  Element element;

  INLINE u8* row(u32 i) const { return data + u64(i) * stride; }
};

// Maps rows to points whose squared L2 distances rank as the metric does.
struct Space {
  const float* centre;  // padded_dim values, taken off after the transform; may be null
  Transform transform;
  u32 padded_dim;     // a multiple of 128
  float length;       // of a row after TO_LENGTH; under the inner product, of a typical point
  float norm_weight;  // 0 leaves the points' norms out of a distance, for the inner product
};

// The distance of coded points a and b is a.bias + b.bias - 2 a.scale b.scale dot(a, b).
struct __align__(8) Factors {
  float bias, scale;
};

struct Codes {
  u8* data;
  Factors* factors;
  u32 stride;  // in bytes
  u32 bits;    // a value: 4, 8, or 32 for plain floats

  INLINE u8* row(u32 i) const { return data + u64(i) * stride; }
};

// A pass over `rows` rows in an order with no runs of near slots. `step` is coprime to `rows`.
struct Shuffle {
  u32 first, step;

  INLINE u32 row(u32 position, u32 rows) const { return (first + u64(position) * step) % rows; }
};

// One snapshot of an index. It lives in device memory, and every search kernel reads it there.
struct Descriptor {
  Rows rows;
  Space row_space, query_space;
  Codes codes, entry_codes;
  const u32* edges;
  const u64* ids;  // null while the index is being built
  const u32* entries;
  u32 entry_count;
  Metric metric;
};

// The slots that a search may return. Any pointer may be null.
struct Among {
  const u32* barred;   // a set bit for each slot that is left out; slots past its end are in
  const u32* listed;   // the slots that a scan passes over, in place of all
  const uint2* spans;  // each query's own first place and count in that list, for a scan in one launch
  const u32* shunned;  // a slot for each query that it treats as absent, in a scan or a block walk
  u32 barred_words;
  u32 count;  // of the slots that a scan passes over

  INLINE bool has(u32 slot) const {
    return slot / 32 >= barred_words || !(barred[slot / 32] >> slot % 32 & 1);
  }
  INLINE u32 slot_at(u32 place) const { return listed ? listed[place] : place; }
  INLINE u32 shunned_by(u32 query) const { return shunned ? shunned[query] : NONE; }
};

// The count of a query whose walk met too few rows that it may return. A scan then answers it.
constexpr u32 UNSETTLED = NONE - 1;

// A batch of queries and the places for its answers.
struct Batch {
  const Descriptor* index;
  Rows queries;
  u64* ids;
  float* distances;
  u32* counts;
  u32* bad_query;
  u32 k;        // at most the number of rows that may be returned
  u32 width;    // places a query, at least k
  u32 watched;  // the host takes a query's count as the sign that its answer is whole
  u32 unused;
  Among among;

  INLINE void write_hit(u32 query, u32 place, u64 key) const {
    ids[u64(query) * width + place] = index->ids ? index->ids[slot_of(key)] : slot_of(key);
    distances[u64(query) * width + place] = distance_of(key);
  }

  // Marks the places from `count` on as unfilled. The whole block calls it, last of all.
  INLINE void close(u32 query, u32 count) const {
    for (u32 place = min(count, width) + threadIdx.x; place < width; place += blockDim.x) {
      ids[u64(query) * width + place] = ~0ull;
      distances[u64(query) * width + place] = __uint_as_float(0x7f800000u);
    }
    if (watched) {
      __syncthreads();
      if (threadIdx.x == 0) __threadfence_system();
    }
    if (threadIdx.x == 0) counts[query] = count;
  }

  INLINE void refuse(u32 query) const {
    if (threadIdx.x == 0) *bad_query = query;
    close(query, 0);
  }
};

// What a walk that gives up leaves for the scan of the codes.
#pragma once
#include "../distance/exact.cuh"

// A row is measured exactly if its code puts it within this many standard errors of the k-th.
constexpr float SCAN_SIGMAS = 5;
// Raw rows have no coding error, and floats only this share of their squares.
constexpr float RAW_SHARE = 1 - 1e-6f;

// A row with `factors`, whose code has the product `dot` with the query's, is no nearer than
// factors.bias + bias - factors.scale (gain dot + shift).
struct __align__(16) LowerBound {
  float bias, gain, shift;
};

struct ScanTerms {
  LowerBound bound;
  CodedUnits units;
  double square;
  u32 parts_done;  // of the group that this query leads
};

HOST_TOO constexpr u32 SCAN_TERMS_BYTES = 48;
static_assert(sizeof(ScanTerms) == SCAN_TERMS_BYTES);

// Makes bytes signed, which moves all rows alike.
INLINE u32 sign_flip(const DeviceRows& rows) { return rows.element == U8 ? 0x80808080u : 0; }

// Each array has a place for every query of the slice.
HOST_TOO struct GivenUp {
  u8* flags;  // set for those that gave up; null if no scan of the codes follows
  DeviceCodes codes;
  float* values;
  ScanTerms* terms;
  u64* best;   // k sorted keys in the units of the codes, padded with NO_KEY; see IS_BOUND
  u32* known;  // the k slots that `best` started with

  // Takes the walk's `hits` as the first answer. The whole block calls it, with the query's values in shared
  // memory. It overwrites both.
  template <bool RAW>
  INLINE void enter(const Descriptor& index, u32 query, float* loaded, u64* hits, u32 count, u32 k) const {
    ExactQuery exact(index, loaded);
    CodedUnits units(index, loaded);
    if (!RAW) exact.rescore(hits, count);
    for (u32 i = threadIdx.x; i < count; i += blockDim.x)
      hits[i] = make_key(units.coded(distance_of(hits[i])), slot_of(hits[i]));
    __syncthreads();
    for (u32 i = threadIdx.x; i < k; i += blockDim.x) {
      best[query * k + (i < count ? keys_below(hits, count, hits[i]) : i)] = i < count ? hits[i] : NO_KEY;
      known[query * k + i] = i < count ? slot_of(hits[i]) : NONE;
    }
    for (u32 i = threadIdx.x; i < codes.stride; i += blockDim.x) values[query * codes.stride + i] = loaded[i];
    __syncthreads();
    if (warp_id() > 0) return;
    LowerBound bound = RAW ? copy_raw(index, query, loaded) : encode(index, query, loaded);
    if (lane_id() > 0) return;
    terms[query] = {bound, units, exact.square, 0};
    flags[query] = 1;
  }

  INLINE LowerBound encode(const Descriptor& index, u32 query, float* point) const {
    CodingSpace space = index.query_space;
    bool is_zero = place_in<OneWarp>(space, point, point) == 0;
    rotate<OneWarp>(point, space.padded_dim);
    Factors factors = round_to_bytes(point, space, ESTIMATE, (u32*)codes.row(query));
    if (is_zero) factors.bias += space.norm_weight;
    bool nibbles = index.codes.bits == 4;
    int sum = 0;
    for (u32 word = lane_id(); word < codes.stride / 4; word += WARP)
      sum = __dp4a(0x01010101, ((const int*)codes.row(query))[word], sum);
    float middle = nibbles ? NIBBLE_MIDDLE * __reduce_add_sync(ALL_LANES, sum) : 0;
    // Each code's error counts in proportion to the other point's length. A row is about this many steps
    // long.
    float row_steps = sqrtf(codes.stride) * (nibbles ? 3 : 50);
    float length = index.metric == INNER_PRODUCT ? index.query_space.length : sqrtf(factors.bias);
    float error = 2 * ROUNDING_ERROR * hypotf(length, factors.scale * row_steps);
    return {factors.bias, 2 * factors.scale, SCAN_SIGMAS * error - 2 * factors.scale * middle};
  }

  INLINE LowerBound copy_raw(const Descriptor& index, u32 query, const float* loaded) const {
    int square = 0;
    for (u32 i = lane_id(); i < index.rows.stride; i += WARP) {
      signed char value = int(loaded[i]) ^ sign_flip(index.rows);
      codes.row(query)[i] = value;
      square += value * value;
    }
    return {RAW_SHARE * __reduce_add_sync(ALL_LANES, square), 2, 0};
  }
};

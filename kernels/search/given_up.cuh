// What a walk that gives up leaves for the scan of the codes.
#pragma once
#include "../distance/exact.cuh"
#include "batch.cuh"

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
  u32 measured;    // rows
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
  u64* best;     // k sorted keys in the units of the codes, padded with NO_KEY; see IS_BOUND
  u32* known;    // the k slots that `best` started with
  float sigmas;  // a row is measured if its code puts it within this many standard errors of the k-th
  u32 unused;

  // Takes the walk's `hits` as the first answer. The whole block calls it, with the query's values in shared
  // memory. It overwrites both. `walked` is the code by which it walked, with its factors at `padded_dim`.
  template <bool RAW>
  INLINE void enter(const BatchArgs& batch, u32 query, float* loaded, const u8* walked, u64* hits,
                    u32 count) const {
    const Descriptor& index = *batch.index;
    u32 k = batch.k;
    u32 padded_dim = index.query_space.padded_dim;
    ExactQuery exact(index, loaded);
    CodedUnits units(index, loaded);
    if (!RAW && !batch.by_codes) rescore_keys(index, loaded, hits, count);
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
      float distance = distance_of(hits[i]);
      hits[i] = make_key(batch.by_codes ? distance : units.coded(distance), slot_of(hits[i]));
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < k; i += blockDim.x) {
      best[query * k + (i < count ? keys_below(hits, count, hits[i]) : i)] = i < count ? hits[i] : NO_KEY;
      known[query * k + i] = i < count ? slot_of(hits[i]) : NONE;
    }
    for (u32 i = threadIdx.x; i < padded_dim; i += blockDim.x) values[query * padded_dim + i] = loaded[i];
    __syncthreads();
    if (warp_id() > 0) return;
    LowerBound bound = RAW ? copy_raw(index, query, loaded) : encode(index, query, loaded, walked);
    if (lane_id() > 0) return;
    terms[query] = {bound, units, exact.square, 0, 0};
    flags[query] = 1;
  }

  INLINE LowerBound encode(const Descriptor& index, u32 query, float* point, const u8* walked) const {
    CodingSpace space = index.query_space;
    u32* code = (u32*)codes.row(query);
    Factors factors;
    if (index.has_short_codes() && index.scan_codes.data == index.codes.data) {
      for (u32 word = lane_id(); word < codes.stride / 4; word += WARP)
        code[word] = ((const u32*)walked)[word];
      factors = *(const Factors*)(walked + space.padded_dim);
    } else {
      bool is_zero = place_in<OneWarp>(space, point, point) == 0;
      rotate<OneWarp>(point, space.padded_dim);
      factors = round_to_bytes(point, space, ESTIMATE, code);
      if (is_zero) factors.bias += space.norm_weight;
    }
    bool nibbles = index.scan_codes.bits == 4;
    int sum = 0;
    for (u32 word = lane_id(); word < codes.stride / 4; word += WARP)
      sum = __dp4a(0x01010101, int(code[word]), sum);
    float middle = nibbles ? NIBBLE_MIDDLE * __reduce_add_sync(ALL_LANES, sum) : 0;
    // Each code's error counts in proportion to the other point's length. A row is about this many steps
    // long.
    float row_steps = sqrtf(codes.stride) * (nibbles ? 3 : 50);
    float length = index.metric == INNER_PRODUCT ? index.query_space.length : sqrtf(factors.bias);
    float error = 2 * ROUNDING_ERROR * hypotf(length, factors.scale * row_steps);
    return {factors.bias, 2 * factors.scale, sigmas * error - 2 * factors.scale * middle};
  }

  INLINE LowerBound copy_raw(const Descriptor& index, u32 query, const float* loaded) const {
    int square = 0;
    for (u32 i = lane_id(); i < index.rows.stride; i += WARP) {
      bool are_bits = index.rows.element == BIT;
      signed char value =
          are_bits ? pack_bits(loaded, index.rows.dim, i) : int(loaded[i]) ^ sign_flip(index.rows);
      codes.row(query)[i] = value;
      square += are_bits ? __popc(u8(value)) : value * value;
    }
    return {RAW_SHARE * __reduce_add_sync(ALL_LANES, square), 2, 0};
  }
};

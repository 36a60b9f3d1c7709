// How a walk measures rows. A scorer is called by a whole warp: each lane names a slot, or NONE,
// and gets that row's distance. It reads its query from shared memory.
#pragma once
#include "exact_distance.cuh"

// Rows of codes are whole chunks. A quad reads a chunk of each of its four rows with one load a row.
constexpr u32 CHUNK = 64;

// UNROLL chunks of all 32 rows are in flight at once. It divides the number of chunks.
template <u32 UNROLL, class Kind>
INLINE int sum_over_chunks(const Kind& kind, const u8* rows, u32 stride, u32 slot) {
  u32 slots[4];
  int sums[4] = {};
#pragma unroll
  for (u32 r = 0; r < 4; r++) slots[r] = __shfl_sync(ALL_LANES, slot, r, 4);
#pragma unroll 1
  for (u32 piece = lane_id() % 4; piece < stride / 16; piece += 4 * UNROLL) {
    uint4 code[4][UNROLL] = {};
#pragma unroll
    for (u32 r = 0; r < 4; r++)
#pragma unroll
      for (u32 u = 0; u < UNROLL; u++)
        if (slots[r] != NONE) code[r][u] = load_once((const uint4*)(rows + u64(slots[r]) * stride) + piece + 4 * u);
#pragma unroll
    for (u32 u = 0; u < UNROLL; u++)
#pragma unroll
      for (u32 r = 0; r < 4; r++) sums[r] = kind.add(code[r][u], piece + 4 * u, sums[r]);
  }
  return quad_sums(sums);
}

// The query's working copies in shared memory.
struct WalkQuery {
  const float* values;
  u32* code;
  Factors factors;  // of `code`, for the scorers that are CODED
};

// Rows of bytes under squared L2 are their own codes.
template <u32 UNROLL>
struct RawScorer {
  static constexpr bool CODED = false;
  const u8* rows;
  const uint4* query;
  u32 stride, to_unsigned;
  float query_error = 0;  // the most that rounding changed a value of the query

  // Every warp gets the error; the first stores the bytes, which a barrier must then publish.
  INLINE RawScorer(const Descriptor& index, const WalkQuery& from)
      : rows(index.rows.data), query((const uint4*)from.code), stride(index.rows.stride),
        to_unsigned(index.rows.element == I8 ? 0x80808080u : 0) {
    for (u32 i = lane_id(); i < stride; i += WARP) {
      float x = from.values[i] + (to_unsigned ? 128 : 0), level = fminf(fmaxf(rintf(x), 0.f), 255.f);
      query_error = fmaxf(query_error, fabsf(from.values[i] - (level - (to_unsigned ? 128 : 0))));
      if (warp_id() == 0) ((u8*)from.code)[i] = u8(level);
    }
    query_error = __uint_as_float(__reduce_max_sync(ALL_LANES, __float_as_uint(query_error)));
  }

  INLINE int add(uint4 row, u32 piece, int sum) const {
    auto add_squares = [&](u32 a, u32 b, u32 sum) {
      u32 apart = __vabsdiffu4(a ^ to_unsigned, b);
      return __dp4a(apart, apart, sum);
    };
    uint4 q = query[piece];
    return add_squares(row.x, q.x, add_squares(row.y, q.y, add_squares(row.z, q.z, add_squares(row.w, q.w, sum))));
  }

  INLINE float operator()(u32 slot) const { return sum_over_chunks<UNROLL>(*this, rows, stride, slot); }
  INLINE bool is_exact() const { return query_error == 0; }
  INLINE float error_near(u64 key) const { return 2 * query_error * sqrtf(distance_of(key) + stride); }
};

// Rotated codes of 4 or 8 bits a value, against a query of 8.
template <u32 BITS, u32 UNROLL>
struct CodeScorer {
  static constexpr bool CODED = true;
  const Descriptor& index;
  const u8* rows;
  const Factors* factors;
  const uint4* query;
  u32 stride;
  Factors query_factors;
  float middle = 0;  // what a row of NIBBLE_MIDDLE would score

  INLINE CodeScorer(const Descriptor& index, const WalkQuery& from)
      : index(index), rows(index.codes.data), factors(index.codes.factors), query((const uint4*)from.code),
        stride(index.codes.stride), query_factors(from.factors) {
    if (BITS == 8) return;
    int sum = 0;
    for (u32 word = lane_id(); word < stride / 2; word += WARP) sum = dot_unsigned_signed(0x01010101u, from.code[word], sum);
    middle = NIBBLE_MIDDLE * __reduce_add_sync(ALL_LANES, sum);
  }

  static INLINE int dot(uint4 row, u32 mask, uint4 q, int sum) {
    auto word = [&](u32 a, u32 b, int sum) { return BITS == 8 ? __dp4a(int(a), int(b), sum) : dot_unsigned_signed(a & mask, b, sum); };
    return word(row.x, q.x, word(row.y, q.y, word(row.z, q.z, word(row.w, q.w, sum))));
  }

  INLINE int add(uint4 row, u32 piece, int sum) const {
    if (BITS == 4) sum += dot(row, 0xf0f0f0f0u, query[stride / 16 + piece], 0) >> 4;
    return dot(row, 0x0f0f0f0fu, query[piece], sum);
  }

  INLINE float operator()(u32 slot) const {
    float2 row = slot != NONE ? __ldg((const float2*)factors + slot) : float2{};
    float dot = sum_over_chunks<UNROLL>(*this, rows, stride, slot) - middle;
    return fmaf(dot * row.y, -2 * query_factors.scale, row.x + query_factors.bias);
  }

  INLINE bool is_exact() const { return false; }

  // The standard error of distances around this one. Rounding moves each value by about 0.3 steps,
  // and only the part of that along the line between row and query counts.
  INLINE float error_near(u64 key) const {
    float step = hypotf(factors[slot_of(key)].scale, query_factors.scale);
    float span = index.metric == INNER_PRODUCT ? index.query_space.length : sqrtf(fabsf(distance_of(key))) + step;
    return 2 * 0.32f * step * span;
  }
};

// The stored rows themselves, for data that codes cannot resolve.
struct RowScorer {
  static constexpr bool CODED = false;
  ExactQuery query;

  INLINE RowScorer(const Descriptor& index, const WalkQuery& from) : query(index, from.values) {}

  INLINE float operator()(u32 slot) const {
    if (slot != NONE) query.prefetch(slot);
    float own = 0;
    for (u32 lanes = __ballot_sync(ALL_LANES, slot != NONE); lanes;) {
      // The next four lanes that name a row; the last of them stands in for any that are missing.
      u32 source = 0, own_turn = NONE;
#pragma unroll
      for (u32 turn = 0; turn < 4; turn++) {
        u32 next = __ffs(lanes) - 1;
        if (lanes && turn <= lane_id() % 4) source = next;
        if (next == lane_id()) own_turn = turn;
        lanes &= lanes - 1;
      }
      float distance = __shfl_sync(ALL_LANES, query.distance(__shfl_sync(ALL_LANES, slot, source)), own_turn);
      if (own_turn != NONE) own = distance;
    }
    return own;
  }

  INLINE bool is_exact() const { return true; }
  INLINE float error_near(u64) const { return 0; }
};

// Expands X(name, scorer) for every scorer that the host may choose.
#define FOR_EACH_SCORER(X)                                                                            \
  X(raw_1, RawScorer<1>) X(raw_2, RawScorer<2>) X(raw_3, RawScorer<3>) X(nibbles_1, CodeScorer<4, 1>) \
  X(nibbles_2, CodeScorer<4, 2>) X(nibbles_3, CodeScorer<4, 3>) X(bytes, CodeScorer<8, 2>) X(rows, RowScorer)

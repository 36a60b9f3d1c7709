// How a walk measures rows. A whole warp calls a scorer: each lane names a slot or NONE, and the
// rows' keys come back in any lanes, with NO_KEY in the rest.
#pragma once
#include "exact.cuh"
#include "row_sums.cuh"

// The form in which a scorer wants the query. A walk on a CODE ends with an exact rerank.
enum Form { VALUES, BYTES, CODE };

// For PackedSlots, and then for the rows' factors.
constexpr u32 ROOM_WORDS = 2 * WARP;

// The query's working copies, in shared memory.
struct WalkQuery {
  const float* values;
  u8* code;         // the BYTES or the CODE
  u32* slots_room;  // ROOM_WORDS of this warp's own
  Factors factors;  // of the CODE
};

// The stored rows themselves, for data that codes cannot resolve.
struct RowScorer {
  static constexpr Form FORM = VALUES;
  ExactQuery query;
  u32* room;

  INLINE RowScorer(const Descriptor& index, const WalkQuery& from)
      : query(index, from.values), room(from.slots_room) {}

  INLINE u64 operator()(u32 slot) const {
    if (slot != NONE) query.prefetch(slot);
    u32 named = __ballot_sync(ALL_LANES, slot != NONE);
    u32 count = __popc(named);
    if (slot != NONE) room[lanes_before(named)] = slot;
    __syncwarp();
    u64 key = NO_KEY;
    for (u32 first = 0; first < count; first += 4) {
      slot = room[min(first + lane_id() % 4, count - 1)];
      float distance = query.distance(slot);
      if (lane_id() - first < 4 && lane_id() < count) key = make_key(distance, slot);
    }
    __syncwarp();
    return key;
  }
};

// For sum_rows: the bits in which a row differs from the query.
struct BitsApart : PlainQuery {
  template <u32 COUNT>
  INLINE int add(Words<COUNT> row, Words<COUNT> query, int sum) const {
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) sum += __popc(row.at[i] ^ query.at[i]);
    return sum;
  }
};

// Under squared L2, rows of bytes or bits are their own exact codes, for a query of the same type.
template <bool OF_ANY_TYPE, u32 SPAN>
struct RawScorer : PlainQuery {
  static constexpr Form FORM = BYTES;
  const u8* rows;
  u32* room;
  u32 stride, to_unsigned;
  bool are_bits;

  INLINE RawScorer(const Descriptor& index, const WalkQuery& from)
      : PlainQuery{from.code},
        rows(index.rows.data),
        room(from.slots_room),
        stride(index.rows.stride),
        to_unsigned(OF_ANY_TYPE && index.rows.element == I8 ? 0x80808080u : 0),
        are_bits(OF_ANY_TYPE && index.rows.element == BIT) {}

  template <u32 COUNT>
  INLINE int add(Words<COUNT> row, Words<COUNT> query, u32 sum) const {
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) {
      u32 apart = __vabsdiffu4(row.at[i] ^ to_unsigned, query.at[i] ^ to_unsigned);
      sum = __dp4a(apart, apart, sum);
    }
    return sum;
  }

  INLINE u64 operator()(u32 slot) const {
    PackedSlots slots(slot, room);
    float distance = are_bits ? sum_rows<SPAN>(BitsApart{{query}}, rows, stride, slots)
                              : sum_rows<SPAN>(*this, rows, stride, slots);
    return slots.own == NONE ? NO_KEY : make_key(distance, slots.own);
  }
};

// For bits that fill a line and a half. A stride that the compiler knows frees registers for more walks.
struct WideBitScorer : RawScorer<true, 192> {
  using RawScorer::RawScorer;

  INLINE u64 operator()(u32 slot) const {
    PackedSlots slots(slot, room);
    float distance = sum_rows<192>(BitsApart{{query}}, rows, 192, slots);
    return slots.own == NONE ? NO_KEY : make_key(distance, slots.own);
  }
};

// Rotated codes of 4 or 8 bits a value, against a query of 8. Their distances are estimates.
template <u32 BITS, u32 SPAN>
struct CodeScorer {
  static constexpr Form FORM = CODE;
  const u8 *rows, *query;
  const Factors* factors;  // null if each code ends in its own
  u32* room;
  u32 stride;
  Factors query_factors;
  float middle = 0;  // what a row of NIBBLE_MIDDLE would score

  INLINE CodeScorer(const Descriptor& index, const WalkQuery& from)
      : rows(index.codes.data),
        query(from.code),
        factors(index.has_short_codes() ? nullptr : index.codes.factors),
        room(from.slots_room),
        stride(index.codes.stride),
        query_factors(from.factors) {
    if (BITS == 8) return;
    int sum = 0;
    for (u32 word = lane_id(); word < stride / 2; word += WARP)
      sum = dot_unsigned_signed(0x01010101u, ((const u32*)query)[word], sum);
    middle = NIBBLE_MIDDLE * __reduce_add_sync(ALL_LANES, sum);
  }

  template <u32 COUNT>
  struct Halves {
    Words<COUNT> low, high;
  };

  template <u32 COUNT>
  INLINE Halves<COUNT> query_at(u32 offset) const {
    return {*(const Words<COUNT>*)(query + offset),
            *(const Words<COUNT>*)(query + offset + (BITS == 4 ? stride : 0))};
  }

  template <u32 COUNT>
  INLINE int add(Words<COUNT> row, Halves<COUNT> query, int sum) const {
    int high = 0;
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) {
      if (BITS == 8) {
        sum = __dp4a(int(row.at[i]), int(query.low.at[i]), sum);
      } else {
        sum = dot_unsigned_signed(row.at[i] & 0x0f0f0f0fu, query.low.at[i], sum);
        high = dot_unsigned_signed(row.at[i] & 0xf0f0f0f0u, query.high.at[i], high);
      }
    }
    return sum + (high >> 4);
  }

  // Hands a row's factors to the lane that gets its sum.
  template <u32 COUNT>
  INLINE void keep_end(u32 pass, Words<COUNT> end) const {
    if (!factors && lane_id() % TEAM == TEAM - 1)
      ((uint2*)room)[lane_id() - (TEAM - 1) + pass] = {end.at[COUNT - 2], end.at[COUNT - 1]};
  }

  INLINE u64 operator()(u32 slot) const {
    PackedSlots slots(slot, room);
    float2 row = factors && slots.own != NONE ? __ldg((const float2*)factors + slots.own) : float2{};
    float dot = sum_rows<SPAN>(*this, rows, stride, slots) - middle;
    __syncwarp();
    if (!factors) row = ((const float2*)room)[lane_id()];
    __syncwarp();
    return slots.own == NONE
               ? NO_KEY
               : make_key(fmaf(dot * row.y, -2 * query_factors.scale, row.x + query_factors.bias), slots.own);
  }
};

// Expands X(name, warps, scorer) for every scorer that the host may choose. With more than `warps`
// walks on a multiprocessor, the rows in flight would not fit its registers.
#define FOR_EACH_SCORER(X)                   \
  X(unsigned_128, 28, RawScorer<false, 128>) \
  X(raw_128, 28, RawScorer<true, 128>)       \
  X(raw_192, 20, RawScorer<true, 192>)       \
  X(nibbles_128, 20, CodeScorer<4, 128>)     \
  X(nibbles_192, 16, CodeScorer<4, 192>)     \
  X(nibbles_384, 12, CodeScorer<4, 384>)     \
  X(bytes, 16, CodeScorer<8, 128>)           \
  X(rows, 24, RowScorer)

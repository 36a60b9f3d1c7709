// How a warp reads up to 32 short rows at once. Eight lanes share a row, so that each request to L2
// is for a whole line: the walk is bound by the number of requests as much as by bytes.
#pragma once
#include "../common/ptx.cuh"

constexpr u32 TEAM = 8;
constexpr u32 TEAMS = WARP / TEAM;
// Rows are whole lines, and perhaps half a line more.
HOST_TOO constexpr u32 LINE = 128;

template <u32 COUNT>
struct __align__(4 * COUNT) Words {
  u32 at[COUNT];
};

// Past L1, but not by the no-allocate load: that one also marks the line for early eviction from L2,
// where the next walk could have found it.
template <u32 COUNT>
INLINE Words<COUNT> load_words(const u8* from) {
  if constexpr (COUNT == 4) {
    uint4 v = __ldcg((const uint4*)from);
    return {v.x, v.y, v.z, v.w};
  } else {
    uint2 v = __ldcg((const uint2*)from);
    return {v.x, v.y};
  }
}

// The slots that a warp's lanes name, moved up so that no pass is spent on lanes that name none.
// Team t reads the row at place 4 p + t in pass p, and lane p of that team gets its sum.
struct PackedSlots {
  u32 of_pass[TEAM];
  u32 own;  // the row whose sum this lane gets, or NONE
  u32 count;

  // `room` is WARP words of shared memory.
  INLINE PackedSlots(u32 slot, u32* room) {
    u32 named = __ballot_sync(ALL_LANES, slot != NONE);
    count = __popc(named);
    // Spare places repeat the last row, which costs no further read.
    u32 last = __shfl_sync(ALL_LANES, slot, 31 - __clz(named));
    u32 place = slot != NONE ? lanes_before(named) : count + lanes_before(~named);
    room[place % TEAMS * TEAM + place / TEAMS] = slot != NONE ? slot : last;
    __syncwarp();
    const uint4* of_team = (const uint4*)room + lane_id() / TEAM * 2;
    uint4 low = of_team[0];
    uint4 high = of_team[1];
    of_pass[0] = low.x;
    of_pass[1] = low.y;
    of_pass[2] = low.z;
    of_pass[3] = low.w;
    of_pass[4] = high.x;
    of_pass[5] = high.y;
    of_pass[6] = high.z;
    of_pass[7] = high.w;
    own = lane_id() % TEAM * TEAMS + lane_id() / TEAM < count ? room[lane_id()] : NONE;
    __syncwarp();
  }
};

// What a kind of sum has in common with others, if its query lies as the rows do.
struct PlainQuery {
  const u8* query;

  template <u32 COUNT>
  INLINE Words<COUNT> query_at(u32 offset) const {
    return *(const Words<COUNT>*)(query + offset);
  }

  template <u32 COUNT>
  INLINE void keep_end(u32, Words<COUNT>) const {}
};

// SPAN bytes of every row are in flight at once: 1 to 3 lines that divide the stride, or the half line
// that ends a row, and perhaps a whole one. `kind.add(words, kind.query_at<COUNT>(offset), sum)` does the
// arithmetic, and `kind.keep_end(pass, words)` gets each lane's last words of a row.
template <u32 SPAN, u32 PASSES, class Kind>
INLINE int sum_passes(const Kind& kind, const u8* rows, u32 stride, const PackedSlots& slots) {
  constexpr u32 LINES = SPAN < LINE ? 1 : SPAN / LINE;
  u32 member = lane_id() % TEAM;
  u32 tail_at = stride - LINE / 2 + member * 8;
  int sums[TEAM] = {};
  Words<2> tails[PASSES];
  if (SPAN % LINE) {
#pragma unroll
    for (u32 p = 0; p < PASSES; p++)
      tails[p] = load_words<2>(rows + tail_at + u64(slots.of_pass[p]) * stride);
  }
#pragma unroll 1
  for (u32 first = 0; SPAN >= LINE && first + LINE <= stride; first += LINES * LINE) {
    u32 at = first + member * 16;
    Words<4> lines[PASSES][LINES];
#pragma unroll
    for (u32 p = 0; p < PASSES; p++)
#pragma unroll
      for (u32 l = 0; l < LINES; l++)
        lines[p][l] = load_words<4>(rows + at + u64(slots.of_pass[p]) * stride + l * LINE);
#pragma unroll
    for (u32 l = 0; l < LINES; l++) {
      auto query = kind.template query_at<4>(at + l * LINE);
#pragma unroll
      for (u32 p = 0; p < PASSES; p++) sums[p] = kind.add(lines[p][l], query, sums[p]);
    }
#pragma unroll
    for (u32 p = 0; p < PASSES && SPAN % LINE == 0; p++) kind.keep_end(p, lines[p][LINES - 1]);
  }
  if (SPAN % LINE) {
    auto query = kind.template query_at<2>(tail_at);
#pragma unroll
    for (u32 p = 0; p < PASSES; p++) {
      sums[p] = kind.add(tails[p], query, sums[p]);
      kind.keep_end(p, tails[p]);
    }
  }
  int low = quad_sums<int>({sums[0], sums[1], sums[2], sums[3]});
  int high = PASSES > 4 ? quad_sums<int>({sums[4], sums[5], sums[6], sums[7]}) : 0;
  return (member & 4 ? high : low) + __shfl_xor_sync(ALL_LANES, member & 4 ? low : high, 4);
}

// The sum for the row `slots.own`. Each case is straight code, so that all of its loads overlap.
template <u32 SPAN, class Kind>
INLINE int sum_rows(const Kind& kind, const u8* rows, u32 stride, const PackedSlots& slots) {
  if (slots.count > 6 * TEAMS) return sum_passes<SPAN, 8>(kind, rows, stride, slots);
  if (slots.count > 4 * TEAMS) return sum_passes<SPAN, 6>(kind, rows, stride, slots);
  if (slots.count > 2 * TEAMS) return sum_passes<SPAN, 4>(kind, rows, stride, slots);
  return slots.count ? sum_passes<SPAN, 2>(kind, rows, stride, slots) : 0;
}

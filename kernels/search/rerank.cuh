// How many rows of a walk on short codes are measured exactly. Those codes put each row nearer than it is, by
// an amount that depends on the query. So the rows measured first show how far the rest may move.
// src/cuda/offload/rerank.rs follows the same rule.
#pragma once
#include "../distance/exact.cuh"

// The rows that are measured at first, at least.
HOST_TOO constexpr u32 FEWEST_RERANKED = 12;
// A normal variable's standard deviation, in mean absolute ones. Squares of distances could overflow.
HOST_TOO constexpr float DEVIATION_A_MEAN = 1.25f;
// Within this share, a row only ties with the k-th.
HOST_TOO constexpr float TIE_SHARE = 1e-5f;
// A walk gives up only for rows past its list that come this many deviations closer than a measured one must.
HOST_TOO constexpr float SIGMAS_FORGIVEN = 0.7f;

struct Reranked {
  u32 count;
  float deviation;
  bool is_whole;  // no row that is left unmeasured is likely to be a hit
};

// Gives the first `count` of a list's `size` rows their exact distances, and then each that is within
// `sigmas` deviations of being one of the `hits`. The whole block calls it.
__device__ __noinline__ Reranked rerank(const Descriptor& index, const float* values, u64* list, u32 size,
                                        u32 count, u32 hits, float sigmas, float beyond) {
  CodedUnits units(index, values);
  float estimate = lane_id() < size ? distance_of(list[lane_id()]) : 0;
  count = max(count, FEWEST_RERANKED);
  for (u32 done = 0;;) {
    count = min((count + 3) / 4 * 4, size);
    rescore_keys(index, values, list + done, count - done);
    done = count;
    bool is_sampled = lane_id() < done;
    float share = __fdividef(1, min(done, WARP));
    float moved = is_sampled ? units.coded(distance_of(list[lane_id()])) - estimate : 0;
    float mean = warp_sum(moved * share);
    float deviation = DEVIATION_A_MEAN * warp_sum(is_sampled ? fabsf(moved - mean) * share : 0);
    auto may_be_hit = [&](float coded, float sigmas) {
      float least = coded + mean - sigmas * deviation + TIE_SHARE * (fabsf(coded) + fabsf(mean));
      u64 key = make_key(units.exact(least), NONE);
      u32 below = 0;
      for (u32 i = lane_id(); i < done; i += WARP) below += list[i] < key;
      return __reduce_add_sync(ALL_LANES, below) < hits;
    };
    // At most twice as many, since the k-th distance falls as they are measured.
    for (u32 step = 0x80000000u >> __clz(done); step; step /= 2)
      if (count + step <= min(size, 2 * done) && may_be_hit(distance_of(list[count + step - 1]), sigmas))
        count += step;
    if (count > done) continue;
    bool ends_in_list = done < size || !may_be_hit(beyond, sigmas - SIGMAS_FORGIVEN);
    return {done, deviation, ends_in_list && mean <= index.most_shift};
  }
}

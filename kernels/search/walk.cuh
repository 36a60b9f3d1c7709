// What both walks share: when to stop, and how the last list becomes an answer.
#pragma once
#include "../distance/scorers.cuh"
#include "batch.cuh"

// Empties a table of visited rows. The whole block calls it.
INLINE void clear_table(u32* words, u32 bits) {
  for (u32 i = threadIdx.x; i < (1u << bits) / 4; i += blockDim.x)
    ((uint4*)words)[i] = {NONE, NONE, NONE, NONE};
}

HOST_TOO struct WalkArgs {
  BatchArgs batch;
  u32 beam;                   // the list keeps this many rows
  u32 goal;                   // the rows that it looks for at first: k, or more if some slots are denied
  u32 depth;                  // the most that denied slots may raise the goal to
  u32 floor;                  // the first `floor` rows, and those within the goal, are always expanded,
  float reach;                // and the rest while within this multiple of the goal's distance
  float rerank_sigmas;        // rows within this many standard errors of the k-th are measured exactly
  float most_relative_error;  // codes whose standard error is this share of a distance cannot steer
  u32 visited_bits, unused;
  // Offsets into shared memory, which starts with the list.
  u32 code_at, visited_at, values_at;

  INLINE bool worth_expanding(const u64* list, u32 sought, u32 place, u64 key) const {
    return !(key & EXPANDED) &&
           (place < max(floor, sought) || distance_of(key) <= reach * distance_of(list[sought - 1]));
  }

  // The lanes whose rows, from place `first` on, may be returned. A whole warp calls it, and the next.
  INLINE u32 allowed_lanes(const u64* list, u32 size, u32 first) const {
    return __ballot_sync(ALL_LANES,
                         first + lane_id() < size && batch.filter.has(slot_of(list[first + lane_id()])));
  }

  // How many places hold the first k rows that may be returned, or NONE.
  INLINE u32 places_needed(const u64* list, u32 size) const {
    for (u32 first = 0, missing = batch.k; first < size; first += WARP) {
      u32 lanes = allowed_lanes(list, size, first);
      if (__popc(lanes) >= missing)
        return first + __popc(__ballot_sync(ALL_LANES, lanes_before(lanes) < missing));
      missing -= __popc(lanes);
    }
    return NONE;
  }

  // Once a walk has nothing to expand, raises what it has `sought` if its hits lie deeper than that.
  INLINE bool goes_deeper(const u64* list, u32 size, u32& sought) const {
    u32 needed = batch.filter.deny_bits ? places_needed(list, size) : 0;
    if (needed <= sought || needed > depth) return false;
    sought = needed;
    return true;
  }

  // Drops the denied rows from the list, and gives its new size. The whole block calls it.
  INLINE u32 drop_denied(u64* list, u32 size) const {
    u32 kept = 0;
    for (u32 first = 0; first < size; first += WARP) {
      u32 lanes = allowed_lanes(list, size, first);
      bool moves = warp_id() == 0 && lanes >> lane_id() & 1;
      u64 key = moves ? list[first + lane_id()] : NO_KEY;
      __syncthreads();
      if (moves) list[kept + lanes_before(lanes)] = key;
      kept += __popc(lanes);
    }
    __syncthreads();
    return kept;
  }

  // Gives false if the query has a bad value. The whole block calls it.
  template <class Group>
  INLINE bool load_query(u32 query) const {
    return load_row<Group>(batch.queries, query, shared_at<float>(values_at),
                           (batch.queries.dim + 127) / 128 * 128);
  }

  // Copies a query of bytes, padded as the rows are. The whole block calls it.
  INLINE void load_bytes(u32 query) const {
    const u8* row = batch.queries.row(query);
#pragma unroll 4
    for (u32 i = threadIdx.x; i < (batch.queries.dim + 63) / 64 * 64; i += blockDim.x)
      shared_at<u8>(code_at)[i] = i < batch.queries.dim ? row[i] : 0;
    __syncthreads();
  }

  // Whether the codes' error is large beside the distances in the list and beside their spread, as in a
  // tight cluster. The size of an inner product says nothing.
  template <class Scorer>
  INLINE bool codes_are_too_coarse(const Scorer& scorer, const u64* list, u32 size) const {
    u64 last = list[size - 1];
    u64 kth = list[min(size, batch.k) - 1];
    float error = scorer.error_near(*batch.index, last);
    float spread = distance_of(last) - distance_of(kth);
    return batch.index->metric != INNER_PRODUCT && size == beam &&
           error > most_relative_error * distance_of(last) && 4 * error > spread;
  }

  // The whole block calls it, with the query's values loaded if the scorer used a CODE. It gives false if the
  // codes have proved too coarse for this query, and then the walk must go on over the rows themselves.
  template <class Scorer>
  INLINE bool answer(u32 query, const Scorer& scorer, u64* list, u32& size) const {
    if constexpr (Scorer::FORM == CODE)
      if (codes_are_too_coarse(scorer, list, size)) return false;
    if (batch.filter.deny_bits) {
      if (places_needed(list, size) > depth) {
        batch.close(query, NEEDS_SCAN);
        return true;
      }
      size = drop_denied(list, size);
    }
    u32 hits = min(size, batch.k);
    if constexpr (Scorer::FORM == CODE) {
      const Descriptor& index = *batch.index;
      auto beyond = [&](u64 key, float errors) {
        return distance_of(key) + errors * scorer.error_near(index, key);
      };
      u32 reranked =
          max(hits, sorted_keys_below(list, size, make_key(beyond(list[hits - 1], rerank_sigmas), NONE)));
      ExactQuery(index, shared_at<float>(values_at)).rescore(list, reranked);
      if (reranked < size) {
        // Long rows have large errors, and may have taken the places of true hits that were left unmeasured.
        float unmeasured =
            CodedUnits(index, shared_at<float>(values_at)).exact(beyond(list[reranked], 2 * rerank_sigmas));
        if (keys_below(list, reranked, make_key(unmeasured, NONE)) < hits) return false;
      }
      for (u32 i = threadIdx.x; i < reranked; i += blockDim.x) {
        u32 place = keys_below(list, reranked, list[i]);
        if (place < hits) batch.write_hit(query, place, list[i]);
      }
    } else {
      for (u32 i = threadIdx.x; i < hits; i += blockDim.x) batch.write_hit(query, i, list[i]);
    }
    batch.close(query, hits);
    return true;
  }
};

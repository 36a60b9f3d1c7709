// What both walks share: when to stop, and how the last list becomes an answer.
#pragma once
#include "scorers.cuh"

struct Walk {
  Batch batch;
  u32 beam;     // the list keeps this many rows
  u32 floor;    // the first `floor` of them are always expanded,
  float reach;  // and the rest while within this multiple of the k-th distance
  float doubt;  // rows within this many standard errors of the k-th are measured exactly
  u32 visited_bits;
  // Offsets into shared memory, which starts with the list.
  u32 code_at, visited_at, values_at;

  INLINE bool worth_expanding(const u64* list, u32 place, u64 key) const {
    return !(key & EXPANDED) && (place < floor || distance_of(key) <= reach * distance_of(list[batch.k - 1]));
  }

  // Gives false if the query has a bad value. The whole block calls it.
  template <class Crew>
  INLINE bool load_query(u32 query) const {
    return load_row<Crew>(batch.queries, query, shared_at<float>(values_at),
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

  INLINE void clear_visited() const {
    for (u32 i = threadIdx.x; i < (1u << visited_bits) / 4; i += blockDim.x)
      shared_at<uint4>(visited_at)[i] = {NONE, NONE, NONE, NONE};
  }

  // The whole block calls it, with the query's values loaded if the scorer used a CODE.
  template <class Scorer>
  INLINE void answer(u32 query, const Scorer& scorer, u64* list, u32 size) const {
    u32 hits = min(size, batch.k);
    if constexpr (Scorer::FORM == CODE) {
      u64 kth = list[hits - 1];
      float limit = distance_of(kth) + doubt * scorer.error_near(*batch.index, kth);
      u32 doubtful = max(hits, sorted_keys_below(list, size, make_key(limit, NONE)));
      ExactQuery(*batch.index, shared_at<float>(values_at)).rescore(list, doubtful);
      for (u32 i = threadIdx.x; i < doubtful; i += blockDim.x) {
        u32 place = keys_below(list, doubtful, list[i]);
        if (place < hits) batch.write_hit(query, place, list[i]);
      }
    } else {
      for (u32 i = threadIdx.x; i < hits; i += blockDim.x) batch.write_hit(query, i, list[i]);
    }
    batch.close(query, hits);
  }
};

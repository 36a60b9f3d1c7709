// What every search kernel is given: the queries, the filter, and the places for the answers.
#pragma once
#include "../common/keys.cuh"
#include "../storage/coding.cuh"
#include "../storage/filter.cuh"

// The count of a query whose walk gave up, if no scan of the codes follows. An exact scan then answers it.
HOST_TOO constexpr u32 NEEDS_SCAN = 0xfffffffeu;

// The queries that warps leave to whole blocks follow two counts: of those that were left, and that were
// taken.
HOST_TOO constexpr u32 DEFERRED_HEAD = 2;

// What a search tells the host beside its answers.
HOST_TOO struct StatusWords {
  u32 bad_query;  // left alone unless a query is refused
  u32 scanned;    // the queries whose walks gave up
};

// A batch of queries and the places for its answers.
HOST_TOO struct BatchArgs {
  const Descriptor* index;
  DeviceRows queries;
  u64* ids;
  float* distances;
  u32* counts;
  StatusWords* status;
  u32 k;            // at most the number of rows that may be returned
  u32 width;        // places a query, at least k
  u32 watched;      // the host takes a query's count as the sign that its answer is whole
  u32 first_query;  // where these queries start in the whole call, if they are a slice of it
  // No row is read. An answer has slots and the distances that their codes give, for the host to rerank.
  u32 by_codes, unused;
  FilterArgs filter;

  INLINE void write_hit(u32 query, u32 place, u64 key) const {
    ids[u64(query) * width + place] = index->ids && !by_codes ? index->ids[slot_of(key)] : slot_of(key);
    distances[u64(query) * width + place] = distance_of(key);
  }

  // Marks the places from `count` on as unfilled. The whole group calls it, last of all.
  template <class Group = WholeBlock>
  INLINE void close(u32 query, u32 count, u32 mark = 0) const {
    for (u32 place = min(count, width) + Group::thread(); place < width; place += Group::threads()) {
      ids[u64(query) * width + place] = ~0ull;
      distances[u64(query) * width + place] = __uint_as_float(0x7f800000u);
    }
    if (watched) {
      Group::sync();
      if (Group::thread() == 0) __threadfence_system();
    }
    // The fence orders only a strong store.
    if (Group::thread() == 0) ((volatile u32*)counts)[query] = count | mark;
  }

  INLINE void refuse(u32 query) const {
    if (threadIdx.x == 0) status->bad_query = first_query + query;
    close(query, 0);
  }
};

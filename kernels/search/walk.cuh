// What both walks share: when to stop, and how the last list becomes an answer.
#pragma once
#include "../distance/scorers.cuh"
#include "batch.cuh"
#include "coding_error.cuh"
#include "given_up.cuh"
#include "patience.cuh"
#include "rerank.cuh"

// Empties a table of visited rows. The whole block calls it.
INLINE void clear_table(u32* words, u32 bits) {
  for (u32 i = threadIdx.x; i < (1u << bits) / 4; i += blockDim.x)
    ((uint4*)words)[i] = {NONE, NONE, NONE, NONE};
}

// A walk that is too long for a warp is deferred to a block, and one that is too long for that gives up.
enum Verdict { GO_ON, DONE, DEFER, GIVE_UP };

// What most steps of a patient walk leave alone. It lies in shared memory, so that the registers hold the
// rows in flight.
struct WalkState {
  Progress progress;
  Outlook outlook;
  u32 starts_tried;

  // A whole warp calls it.
  INLINE void set(const WalkState& state) {
    __syncwarp();
    if (lane_id() == 0) *this = state;
    __syncwarp();
  }
};

struct WalkArgs;
template <bool RAW>
__device__ __noinline__ void give_up(const WalkArgs& walk, u32 query, u64* list, u32 size);

HOST_TOO struct WalkArgs {
  BatchArgs batch;
  DeviceEdges edges;  // the descriptor's, where they take no register
  GivenUp given_up;
  u32* deferred;  // may be null
  PatienceArgs patience;
  u32 beam;             // the list keeps this many rows at first,
  u32 most_beam;        // and has room for this many
  u32 goal;             // the rows that it looks for at first: k, or more if some slots are denied
  u32 depth;            // the most that denied slots may raise the goal to
  u32 usual_depth;      // and past this, only if the list has no gap
  u32 floor;            // the first `floor` rows, and those within the goal, are always expanded,
  float reach;          // and the rest while within this multiple of the goal's distance
  float rerank_sigmas;  // rows within this many standard errors of the k-th are measured exactly
  float tail_sigmas;    // the same, for what short codes leave out
  // If not 0, a block does not walk. It looks at one in this many of the rows to be scanned, and gives up.
  u32 seed_step;
  u32 visited_bits;
  // Offsets into shared memory, which starts with the list. The code has padded_dim bytes, then its factors.
  u32 code_at, visited_at, values_at;

  INLINE Factors& query_factors() const {
    return *shared_at<Factors>(code_at + batch.index->query_space.padded_dim);
  }

  INLINE bool is_patient() const { return patience.factor > 0; }

  INLINE WalkState first_state(Gauge gauge) const { return {{goal, patience.first_beam}, {gauge}, 0}; }

  INLINE bool worth_expanding(const u64* list, u32 sought, u32 place, u64 key) const {
    return !(key & EXPANDED) &&
           (place < max(floor, sought) || distance_of(key) <= reach * distance_of(list[sought - 1]));
  }

  // The lanes whose rows, from place `first` on, may be returned. A whole warp calls it, and the next.
  INLINE u32 allowed_lanes(u32 query, const u64* list, u32 size, u32 first) const {
    return __ballot_sync(
        ALL_LANES, first + lane_id() < size && batch.filter.allows(query, slot_of(list[first + lane_id()])));
  }

  // How many places hold the first k rows that may be returned, or NONE.
  INLINE u32 places_needed(u32 query, const u64* list, u32 size) const {
    for (u32 first = 0, missing = batch.k; first < size; first += WARP) {
      u32 lanes = allowed_lanes(query, list, size, first);
      if (__popc(lanes) >= missing)
        return first + __popc(__ballot_sync(ALL_LANES, lanes_before(lanes) < missing));
      missing -= __popc(lanes);
    }
    return NONE;
  }

  // Whether hits that need that many places are out of the walk's reach. src/search/plan.rs explains the gap.
  INLINE bool lie_too_deep(const u64* list, u32 needed) const {
    if (needed <= usual_depth || needed > depth) return needed > depth;
    float half = distance_of(list[needed / 2]);
    return distance_of(list[needed - 1]) - half > 4 * (half - distance_of(list[needed / 4]));
  }

  // Once a walk has nothing to expand, raises what it has `sought` if its hits lie deeper than that.
  INLINE bool goes_deeper(u32 query, const u64* list, u32 size, u32& sought) const {
    u32 needed = batch.filter.is_selective() ? places_needed(query, list, size) : 0;
    if (needed <= sought || needed > depth) return false;
    sought = needed;
    return true;
  }

  // Judges a patient walk whose first `settled` rows are expanded. If it goes on, its list may need a larger
  // `capacity`. A whole warp calls it.
  INLINE Verdict review(u32 query, Progress& progress, Outlook& outlook, const u64* list, u32 size,
                        u32 settled, u32& capacity) const {
    if (batch.filter.is_selective()) {
      u32 needed = places_needed(query, list, size);
      if (needed > depth) return GIVE_UP;
      progress.sought = max(progress.sought, needed);
    }
    u32 wanted = outlook.wanted(patience, *batch.index, progress, list, size, settled);
    if (wanted <= settled) return DONE;
    if (settled == size && size < capacity) return GIVE_UP;
    if (wanted > patience.scan_beam) {
      if (settled * TRIAL_SHARE >= patience.scan_beam || settled == most_beam) return GIVE_UP;
    } else if (wanted > most_beam && settled >= SURVEYED_ROWS) {
      return DEFER;
    }
    progress.beam = min(wanted, outlook.multiple_until);
    // Early, since the rows that fall off the list are the ones that a wider beam would expand.
    // But no further than it must, since a long list slows every step.
    u32 expanded = (wanted > most_beam ? progress.beam : wanted) + warps_in_block();
    if (8 * expanded > 7 * capacity) capacity = min(expanded + expanded / 2, most_beam);
    return GO_ON;
  }

  // For a list that has grown with no row left to expand: its rows lead again to those that fell off it.
  // The whole block calls it.
  INLINE void reopen(u64* list, u32 size) const {
    __syncthreads();
    for (u32 i = threadIdx.x; i < size; i += blockDim.x) list[i] &= ~EXPANDED;
    __syncthreads();
  }

  // Drops the denied rows from the list, and gives its new size. The whole block calls it.
  INLINE u32 drop_denied(u32 query, u64* list, u32 size) const {
    u32 kept = 0;
    for (u32 first = 0; first < size; first += WARP) {
      u32 lanes = allowed_lanes(query, list, size, first);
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

  // Copies a query of bytes or bits, padded as the rows are. The whole block calls it.
  INLINE void load_bytes(u32 query) const {
    const u8* row = batch.queries.row(query);
    u32 bytes = batch.queries.element == BIT ? batch.queries.dim / 8 : batch.queries.dim;
#pragma unroll 4
    for (u32 i = threadIdx.x; i < (bytes + 63) / 64 * 64; i += blockDim.x)
      shared_at<u8>(code_at)[i] = i < bytes ? row[i] : 0;
    __syncthreads();
  }

  // The whole block calls it, with the query's values loaded if the scorer used a CODE. It gives false if the
  // codes have proved too coarse for this query, and then the walk must go on over the rows themselves.
  template <class Scorer>
  INLINE bool answer(u32 query, Verdict verdict, const Scorer& scorer, u64* list, u32& size) const {
    // The rows that are not in a full list are no nearer than this.
    float beyond_list = size < beam ? FAR : distance_of(list[size - 1]);
    if constexpr (Scorer::FORM == CODE) {
      if (!seed_step && size >= beam &&
          codes_are_too_coarse(*batch.index, scorer.query_factors.scale, list, size, min(size, batch.k))) {
        // In such a cluster every product is an outlier's, yet the outlier factor cannot show it.
        if (!batch.by_codes && (!is_patient() || batch.index->metric != INNER_PRODUCT)) return false;
        verdict = GIVE_UP;
      }
    }
    if (batch.filter.is_selective()) {
      if (lie_too_deep(list, places_needed(query, list, size))) verdict = GIVE_UP;
      size = drop_denied(query, list, size);
    }
    u32 hits = min(size, batch.k);
    if constexpr (Scorer::FORM == CODE) {
      if (verdict != GIVE_UP && batch.by_codes) {
        write_estimates(query, list, size, beyond_list);
        return true;
      }
      if (verdict != GIVE_UP) {
        u32 reranked = measure_hits(scorer, list, size, hits, beyond_list);
        if (reranked == NONE && !(is_patient() && batch.index->has_short_codes())) return false;
        if (reranked == NONE) verdict = GIVE_UP;
        for (u32 i = threadIdx.x; reranked != NONE && i < reranked; i += blockDim.x) {
          u32 place = keys_below(list, reranked, list[i]);
          if (place < hits) batch.write_hit(query, place, list[i]);
        }
      }
    } else if (verdict != GIVE_UP) {
      for (u32 i = threadIdx.x; i < hits; i += blockDim.x) batch.write_hit(query, i, list[i]);
    }
    if (verdict == GIVE_UP) give_up<Scorer::FORM == BYTES>(*this, query, list, size);
    else batch.close(query, hits);
    return true;
  }

  // Gives the first rows of the list their exact distances, and says how many. With NONE, they show that the
  // codes have misled the walk.
  template <class Scorer>
  INLINE u32 measure_hits(const Scorer& scorer, u64* list, u32 size, u32 hits, float beyond_list) const {
    const Descriptor& index = *batch.index;
    const float* values = shared_at<float>(values_at);
    auto beyond = [&](u64 key, float errors) {
      return distance_of(key) + errors * coding_error(index, scorer.query_factors.scale, key);
    };
    u32 count =
        max(hits, sorted_keys_below(list, size, make_key(beyond(list[hits - 1], rerank_sigmas), NONE)));
    if (index.has_short_codes()) {
      float spread = beyond_list - distance_of(list[size / 8]);
      Reranked reranked = rerank(index, values, list, size, count, hits, tail_sigmas, beyond_list);
      // A fixed effort promises no recall, so it fails only if the tails, more than the codes, order the
      // rows.
      return reranked.is_whole || (!is_patient() && reranked.deviation < spread) ? reranked.count : NONE;
    }
    rescore_keys(index, values, list, count);
    if (count == size) return count;
    // Long rows have large errors, and may have taken the places of true hits that were left unmeasured.
    float unmeasured = CodedUnits(index, values).exact(beyond(list[count], 2 * rerank_sigmas));
    return keys_below(list, count, make_key(unmeasured, NONE)) < hits ? NONE : count;
  }

  // If there is room, a last place with no real slot says how near the rows past the list may be.
  INLINE void write_estimates(u32 query, const u64* list, u32 size, float beyond_list) const {
    CodedUnits units(*batch.index, shared_at<float>(values_at));
    u32 count = min(size + 1, batch.width);
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
      u64 key = i < size ? list[i] : make_key(beyond_list, NONE);
      batch.write_hit(query, i, make_key(units.exact(distance_of(key)), slot_of(key)));
    }
    batch.close(query, count);
  }
};

// The whole block calls it, with the rows that the walk found and may return. Unless those are RAW, the
// query's values are loaded.
template <bool RAW>
__device__ __noinline__ void give_up(const WalkArgs& walk, u32 query, u64* list, u32 size) {
  const BatchArgs& batch = walk.batch;
  if (!walk.given_up.flags) return batch.close(query, NEEDS_SCAN);
  __syncthreads();
  if (RAW) walk.load_query<WholeBlock>(query);
  walk.given_up.enter<RAW>(batch, query, shared_at<float>(walk.values_at), shared_at<u8>(walk.code_at), list,
                           min(size, batch.k));
}

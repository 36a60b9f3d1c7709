// The rows that a filter allows, and each query's true neighbours among them.
#pragma once

#include <cstring>

#include "set.hpp"
#include "timing.hpp"

constexpr uint64_t ALL_LOTS = 10'000;

// As in `warpwalk bench`, so that both sides search the same rows.
inline uint64_t lot_of(uint64_t id) { return (id * 0x9e37'79b9'7f4a'7c15 >> 32) % ALL_LOTS; }

struct Allowed {
  static constexpr int64_t K = 10;
  Matrix bitset, truth;
  // Of the search that found the truth: brute force with no filter, over a copy of the allowed rows.
  double copied_qps;

  // Allows the first `lots`. The set's rows must be f32.
  Allowed(cuvsResources_t handle, Vectors set, uint64_t lots) {
    std::vector<uint32_t> ids;
    Matrix words = Matrix::zeros((set.base.rows() + 31) / 32, 1, U32);
    for (int64_t id = 0; id < set.base.rows(); id++) {
      if (lot_of(id) >= lots) continue;
      ids.push_back(id);
      *words.row<uint32_t>(id / 32) |= 1u << id % 32;
    }
    if (ids.size() < K) throw std::runtime_error("the filter allows fewer than k rows");
    bitset = words.copy_to(Place::Device);

    Matrix rows = Matrix::allocate(ids.size(), set.base.columns(), F32, Place::Host);
#pragma omp parallel for
    for (size_t at = 0; at < ids.size(); at++)
      std::memcpy(rows.row<float>(at), set.base.row<float>(ids[at]), rows.row_bytes());
    AnyIndex index = brute_force_index(handle, rows);
    Search search{index, {}, Job::allocate(index, set.queries, K, Place::Device), std::nullopt};
    int64_t queries = set.queries.rows();
    copied_qps = time_passes(search, handle, queries, queries, 1).qps;
    truth = Matrix::allocate(queries, K, U32, Place::Host);
    std::vector<uint32_t> hits = search.job.hits(queries);
    std::transform(hits.begin(), hits.end(), truth.row<uint32_t>(0), [&](uint32_t at) { return ids.at(at); });
  }
};

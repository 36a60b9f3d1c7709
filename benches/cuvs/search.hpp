// One search of either kind of index, ready to be called again and again.
#pragma once

#include <cuvs/neighbors/brute_force.h>

#include <optional>
#include <variant>

#include "cagra.hpp"

using AnyIndex = std::variant<cuvsCagraIndex_t, cuvsBruteForceIndex_t>;

// Takes f32 or f16 rows.
inline cuvsBruteForceIndex_t brute_force_index(cuvsResources_t handle, Matrix rows) {
  cuvsBruteForceIndex_t index;
  check(cuvsBruteForceIndexCreate(&index));
  Matrix on_device = rows.copy_to(Place::Device);
  DLManagedTensor dataset = on_device.tensor();
  check(cuvsBruteForceBuild(handle, &dataset, L2Expanded, 0, index));
  check(cuvsStreamSync(handle));
  return index;
}

// Queries, and room for their answers.
struct Job {
  Matrix queries, ids, distances;

  static Job allocate(const AnyIndex& index, Matrix queries, int64_t found, Place place) {
    DLDataType id_type = std::holds_alternative<cuvsCagraIndex_t>(index) ? U32 : I64;
    return {queries.copy_to(place), Matrix::allocate(queries.rows(), found, id_type, place),
            Matrix::allocate(queries.rows(), found, F32, place)};
  }

  // The hits of the first `count` queries, row after row.
  std::vector<uint32_t> hits(int64_t count) const {
    if (ids.type.bits == 32) return ids.slice(0, count).values<uint32_t>();
    std::vector<int64_t> wide = ids.slice(0, count).values<int64_t>();
    return {wide.begin(), wide.end()};
  }
};

struct Search {
  AnyIndex index;
  cuvsCagraSearchParams params;
  Job job;
  // A column of words on the device, with a bit set for each allowed row.
  std::optional<Matrix> bitset;

  // Returns once the answers to `count` queries, from `first` on, are written.
  void run(cuvsResources_t handle, int64_t first, int64_t count) const {
    Job part{job.queries.slice(first, count), job.ids.slice(first, count), job.distances.slice(first, count)};
    DLManagedTensor queries = part.queries.tensor(), ids = part.ids.tensor(),
                    distances = part.distances.tensor();
    Matrix column = bitset.value_or(Matrix{});
    DLManagedTensor words = column.tensor();
    words.dl_tensor.ndim = 1;
    cuvsFilter filter{reinterpret_cast<uintptr_t>(&words), bitset ? BITSET : NO_FILTER};
    cuvsCagraSearchParams own = params;
    if (auto* cagra = std::get_if<cuvsCagraIndex_t>(&index))
      check(cuvsCagraSearch(handle, &own, *cagra, &queries, &ids, &distances, filter));
    else
      check(cuvsBruteForceSearch(handle, std::get<cuvsBruteForceIndex_t>(index), &queries, &ids, &distances,
                                 filter));
    // A persistent search has waited already.
    if (!params.persistent) check(cuvsStreamSync(handle));
  }
};

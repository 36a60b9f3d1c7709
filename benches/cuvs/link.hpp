// cuVS takes seconds to link each search kernel, and links one at a time. A process for each kernel fills
// CUDA's cache on disk, side by side with the others and before the sets exist.
#pragma once

#include <cstring>

#include "search.hpp"

// Searches a small made-up index. The kernel depends on these arguments, and not on the rows.
inline void link_kernel(int64_t columns, const std::string& type, cuvsCagraSearchParams params,
                        bool filtered) {
  constexpr int64_t ROWS = 4096, DEGREE = 32;
  Matrix rows = Matrix::zeros(ROWS, columns, type == "f16" ? F16 : U8),
         graph = Matrix::zeros(ROWS, DEGREE, U32);
  for (int64_t edge = 0; edge < ROWS * DEGREE; edge++) graph.row<uint32_t>(0)[edge] = edge % ROWS;
  Matrix words = Matrix::zeros(ROWS / 32, 1, U32);
  std::memset(words.data, 0xff, words.bytes());
  cuvsResources_t handle = new_handle();
  AnyIndex index = assemble_index(handle, rows, metric_of(type), graph);
  Search search{index, params, Job::allocate(index, rows.slice(0, 1), 10, Place::Pinned), std::nullopt};
  if (filtered) search.bitset = words.copy_to(Place::Device);
  search.run(handle, 0, 1);
}

// The calls that make CAGRA indexes. Each one throws on failure.
#pragma once

#include <cuvs/neighbors/cagra.h>

#include "matrix.hpp"

inline void check(cuvsError_t status) {
  if (status == CUVS_SUCCESS) return;
  const char* text = cuvsGetLastErrorText();
  throw std::runtime_error(std::string("cuVS: ") + (text ? text : "no reason given"));
}

// A handle with a stream of its own.
inline cuvsResources_t new_handle() {
  cuvsResources_t handle;
  cudaStream_t stream;
  check(cuvsResourcesCreate(&handle));
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cuvsStreamSet(handle, stream));
  return handle;
}

inline cuvsDistanceType metric_of(const std::string& type) {
  return type == "bits" ? BitwiseHamming : L2Expanded;
}

inline cuvsCagraIndex_t build_index(cuvsResources_t handle, Matrix rows, cuvsDistanceType metric,
                                    size_t degree, cuvsCagraGraphBuildAlgo builder) {
  cuvsCagraIndexParams_t params;
  check(cuvsCagraIndexParamsCreate(&params));
  params->metric = metric;
  params->graph_degree = degree;
  params->intermediate_graph_degree = 2 * degree;
  params->build_algo = builder;
  cuvsCagraIndex_t index;
  check(cuvsCagraIndexCreate(&index));
  DLManagedTensor dataset = rows.tensor();
  check(cuvsCagraBuild(handle, params, &dataset, index));
  check(cuvsStreamSync(handle));
  return index;
}

// Copies both from the host into memory that the index owns.
inline cuvsCagraIndex_t assemble_index(cuvsResources_t handle, Matrix rows, cuvsDistanceType metric,
                                       Matrix graph) {
  cuvsCagraIndex_t index;
  check(cuvsCagraIndexCreate(&index));
  DLManagedTensor dataset = rows.tensor(), edges = graph.tensor();
  check(cuvsCagraIndexFromArgs(handle, metric, &edges, &dataset, index));
  check(cuvsStreamSync(handle));
  return index;
}

inline Matrix download_graph(cuvsCagraIndex_t index) {
  DLManagedTensor view{};
  check(cuvsCagraIndexGetGraph(index, &view));
  const DLTensor& graph = view.dl_tensor;
  return Matrix{static_cast<char*>(graph.data), {graph.shape[0], graph.shape[1]}, U32, Place::Device}.copy_to(
      Place::Host);
}

inline cuvsCagraSearchParams default_search_params() {
  cuvsCagraSearchParams_t made;
  check(cuvsCagraSearchParamsCreate(&made));
  cuvsCagraSearchParams params = *made;
  check(cuvsCagraSearchParamsDestroy(made));
  return params;
}

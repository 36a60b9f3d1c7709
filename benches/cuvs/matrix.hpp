// Rows in host or device memory, in the form that cuVS's C API takes.
#pragma once

#include <cuda_runtime.h>
#include <dlpack/dlpack.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

constexpr DLDataType F32{kDLFloat, 32, 1}, F16{kDLFloat, 16, 1}, U8{kDLUInt, 8, 1}, U32{kDLUInt, 32, 1},
    I64{kDLInt, 64, 1};

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

enum class Place { Host, Pinned, Device };

// A view. Its memory lasts as long as the process, which serves one set.
struct Matrix {
  char* data;
  int64_t shape[2];
  DLDataType type;
  Place place;

  static Matrix allocate(int64_t rows, int64_t columns, DLDataType type, Place place) {
    Matrix made{nullptr, {rows, columns}, type, place};
    if (place == Place::Host) made.data = new char[made.bytes()];
    if (place == Place::Pinned) check(cudaMallocHost(&made.data, made.bytes()));
    if (place == Place::Device) check(cudaMalloc(&made.data, made.bytes()));
    return made;
  }

  static Matrix zeros(int64_t rows, int64_t columns, DLDataType type) {
    Matrix made = allocate(rows, columns, type, Place::Host);
    std::fill_n(made.data, made.bytes(), 0);
    return made;
  }

  int64_t rows() const { return shape[0]; }
  int64_t columns() const { return shape[1]; }
  size_t row_bytes() const { return columns() * type.bits / 8; }
  size_t bytes() const { return rows() * row_bytes(); }

  template <typename T>
  T* row(int64_t at) const {
    return reinterpret_cast<T*>(data + at * row_bytes());
  }

  Matrix slice(int64_t first, int64_t count) const {
    return {row<char>(first), {count, columns()}, type, place};
  }

  Matrix copy_to(Place target) const {
    Matrix copy = allocate(rows(), columns(), type, target);
    check(cudaMemcpy(copy.data, data, bytes(), cudaMemcpyDefault));
    // A copy from pageable memory may return early, and cuVS's streams would not wait for it.
    check(cudaStreamSynchronize(nullptr));
    return copy;
  }

  // Pinned memory is read with no CUDA call, which could wait for a persistent kernel to end.
  template <typename T>
  std::vector<T> values() const {
    if (place != Place::Device) return {row<T>(0), row<T>(rows())};
    std::vector<T> copy(rows() * columns());
    check(cudaMemcpy(copy.data(), data, bytes(), cudaMemcpyDefault));
    return copy;
  }

  // Borrows `shape`. Pinned memory passes for device memory: kernels read and write it in place.
  DLManagedTensor tensor() & {
    DLDevice device{place == Place::Host ? kDLCPU : kDLCUDA, 0};
    return {{data, device, 2, type, shape, nullptr, 0}, nullptr, nullptr};
  }
};

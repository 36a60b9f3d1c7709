// The few CUDA driver calls that make a stream and device memory. They are looked up at run time, so that the
// example builds with no CUDA toolkit. With one, use cudaStreamCreate, cudaMalloc and cudaMemcpy.
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CU(name, parameters, ...)                               \
  do {                                                          \
    int(*call) parameters;                                      \
    *(void**)&call = driver_symbol(#name);                      \
    int code = call(__VA_ARGS__);                               \
    if (code != 0) {                                            \
      fprintf(stderr, "%s failed with code %d\n", #name, code); \
      exit(1);                                                  \
    }                                                           \
  } while (0)

static inline void* driver_symbol(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* symbol = driver ? dlsym(driver, name) : NULL;
  if (!symbol) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return symbol;
}

// Gives this thread the primary context of a GPU, which is the one that warpwalk and the CUDA runtime use.
static inline void gpu_enter(int ordinal) {
  int device;
  void* context;
  CU(cuInit, (unsigned), 0);
  CU(cuDeviceGet, (int*, int), &device, ordinal);
  CU(cuDevicePrimaryCtxRetain, (void**, int), &context, device);
  CU(cuCtxPushCurrent_v2, (void*), context);
}

static inline void* gpu_stream(void) {
  const unsigned non_blocking = 1;
  void* stream;
  CU(cuStreamCreate, (void**, unsigned), &stream, non_blocking);
  return stream;
}

static inline void gpu_stream_free(void* stream) { CU(cuStreamDestroy_v2, (void*), stream); }

static inline void* gpu_alloc(size_t bytes) {
  void* memory;
  CU(cuMemAlloc_v2, (void**, size_t), &memory, bytes);
  return memory;
}

static inline void gpu_free(const void* memory) { CU(cuMemFree_v2, (const void*), memory); }

// Copies `values` to new device memory, in the order of `stream`.
static inline void* gpu_upload(const void* values, size_t bytes, void* stream) {
  void* memory = gpu_alloc(bytes);
  CU(cuMemcpyHtoDAsync_v2, (void*, const void*, size_t, void*), memory, values, bytes, stream);
  return memory;
}

static inline void gpu_download(void* values, const void* memory, size_t bytes, void* stream) {
  CU(cuMemcpyDtoHAsync_v2, (void*, const void*, size_t, void*), values, memory, bytes, stream);
  CU(cuStreamSynchronize, (void*), stream);
}

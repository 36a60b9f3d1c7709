// A stand-in for libcuda.so.1 with one GPU. Its memory is the host's, and its kernels do nothing.
// STAND_IN_CALL names a call that returns STAND_IN_CODE; STAND_IN_VERSION and STAND_IN_GPUS are what
// it reports. Built with -DBARE it has two calls only, as an old driver lacks the newer ones.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int setting(const char *name, int otherwise) {
  const char *value = getenv(name);
  return value ? atoi(value) : otherwise;
}

#define CALL(name, parameters, body)                                           \
  int name parameters {                                                        \
    const char *failing = getenv("STAND_IN_CALL");                             \
    if (failing && !strcmp(failing, #name)) return setting("STAND_IN_CODE", 0); \
    body;                                                                      \
    return 0;                                                                  \
  }
#define NOTHING(name) CALL(name, (void), )
#define HANDLE(name) CALL(name, (uintptr_t *handle), *handle = 16)
#define MEMORY(name) CALL(name, (void **memory, size_t bytes), *memory = calloc(bytes, 1))

static int started;

CALL(cuDriverGetVersion, (int *version), *version = setting("STAND_IN_VERSION", 12040))
CALL(cuInit, (void), started = 1)

#ifndef BARE
CALL(cuGetErrorName, (int code, const char **name), if (code > 999) return 1; *name = "CUDA_ERROR_STAND_IN")
CALL(cuDeviceGetCount, (int *count), *count = setting("STAND_IN_GPUS", 1))
CALL(cuDeviceGet, (int *device, int ordinal), if (!started || ordinal) return started ? 101 : 3; *device = 0)
CALL(cuDeviceGetName, (char *name, int len), snprintf(name, len, "Stand-in GPU"))

enum { COMPUTE_CAPABILITY_MAJOR = 75, COMPUTE_CAPABILITY_MINOR = 76, SHARED_MEMORY_OPTIN = 97 };
static const int attributes[256] = {
    [COMPUTE_CAPABILITY_MAJOR] = 8, [COMPUTE_CAPABILITY_MINOR] = 6, [SHARED_MEMORY_OPTIN] = 99 << 10};
CALL(cuDeviceGetAttribute, (int *value, int which), *value = attributes[which] ? attributes[which] : 4)

CALL(cuMemGetInfo_v2, (size_t *free, size_t *total), *free = *total = 1 << 30)
CALL(cuMemsetD8Async, (void *to, unsigned char byte, size_t bytes), memset(to, byte, bytes))
CALL(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t bytes), memcpy(to, from, bytes))
CALL(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t bytes), memcpy(to, from, bytes))
MEMORY(cuMemAlloc_v2) MEMORY(cuMemAllocFromPoolAsync)

// With STAND_IN_ZEROS, a kernel fills the newest pinned memory with zeros: a search then finds nothing.
static void *pinned;
static size_t pinned_bytes;
CALL(cuMemHostAlloc, (void **memory, size_t bytes), *memory = pinned = calloc(pinned_bytes = bytes, 1))
CALL(cuLaunchKernel, (void), if (setting("STAND_IN_ZEROS", 0)) memset(pinned, 0, pinned_bytes))

HANDLE(cuDevicePrimaryCtxRetain) HANDLE(cuModuleLoadData) HANDLE(cuModuleGetFunction)
HANDLE(cuStreamCreateWithPriority) HANDLE(cuEventCreate) HANDLE(cuMemPoolCreate)

NOTHING(cuDevicePrimaryCtxRelease_v2) NOTHING(cuCtxPushCurrent_v2) NOTHING(cuCtxPopCurrent_v2)
NOTHING(cuThreadExchangeStreamCaptureMode) NOTHING(cuModuleUnload) NOTHING(cuFuncGetAttribute)
NOTHING(cuFuncSetAttribute) NOTHING(cuStreamDestroy_v2) NOTHING(cuStreamGetId)
NOTHING(cuStreamGetCtx) NOTHING(cuStreamWaitEvent) NOTHING(cuStreamSynchronize) NOTHING(cuEventDestroy_v2)
NOTHING(cuEventRecord) NOTHING(cuEventQuery) NOTHING(cuEventSynchronize) NOTHING(cuEventElapsedTime)
NOTHING(cuMemFree_v2) NOTHING(cuMemFreeHost) NOTHING(cuMemPoolDestroy) NOTHING(cuMemPoolSetAttribute) NOTHING(cuMemPoolTrimTo)
NOTHING(cuMemFreeAsync) NOTHING(cuPointerGetAttributes) NOTHING(cuStreamIsCapturing)
NOTHING(cuStreamGetCaptureInfo_v2) NOTHING(cuUserObjectCreate) NOTHING(cuUserObjectRelease)
NOTHING(cuGraphRetainUserObject) NOTHING(cuMemHostRegister_v2) NOTHING(cuMemHostGetDevicePointer_v2)
NOTHING(cuMemHostUnregister) NOTHING(cuMemGetAllocationGranularity) NOTHING(cuMemAddressReserve)
NOTHING(cuMemAddressFree) NOTHING(cuMemCreate) NOTHING(cuMemRelease) NOTHING(cuMemMap) NOTHING(cuMemUnmap)
NOTHING(cuMemSetAccess)
#endif

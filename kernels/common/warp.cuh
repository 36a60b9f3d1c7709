// Names and warp reductions that every kernel uses.
#pragma once
#include <cuda_fp16.h>

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

#define INLINE __device__ __forceinline__
// Marks a struct, enum or constant that the host needs too. bindings.py writes its Rust twin.
#define HOST_TOO

HOST_TOO constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;
HOST_TOO constexpr u32 DEGREE = WARP;
HOST_TOO constexpr u32 NONE = 0xffffffffu;
constexpr u64 NO_KEY = ~0ull;
// Beyond any real distance, yet finite, so that an index packed into its low bits is no NaN.
constexpr float FAR = 3e38f;
constexpr float FARTHEST_REAL = 1e38f;

INLINE u32 lane_id() { return threadIdx.x % WARP; }
INLINE u32 warp_id() { return threadIdx.x / WARP; }
INLINE u32 warps_in_block() { return blockDim.x / WARP; }
INLINE u32 warp_in_grid() { return blockIdx.x * warps_in_block() + warp_id(); }
INLINE u64 thread_in_grid() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

// How many lanes of `mask` come before the caller's.
INLINE u32 lanes_before(u32 mask) { return __popc(mask & ((1u << lane_id()) - 1)); }

// For a value that all lanes share. It tells the compiler so, which otherwise guards every later shuffle
// against lanes that have parted ways.
INLINE u32 uniform(u32 x) { return __reduce_max_sync(ALL_LANES, x); }

// Sums over the lanes whose numbers differ only in bits from `first_bit` up.
template <class T>
INLINE T warp_sum(T x, u32 first_bit = 1) {
#pragma unroll
  for (u32 bit = first_bit; bit < WARP; bit *= 2) x += __shfl_xor_sync(ALL_LANES, x, bit);
  return x;
}

// A quad is four lanes in a row. Its lane i gets the quad's sum of parts[i], in three shuffles.
template <class T>
INLINE T quad_sums(const T (&parts)[4]) {
  bool odd = lane_id() & 1;
  bool upper = lane_id() & 2;
  T low = (odd ? parts[1] : parts[0]) + __shfl_xor_sync(ALL_LANES, odd ? parts[0] : parts[1], 1);
  T high = (odd ? parts[3] : parts[2]) + __shfl_xor_sync(ALL_LANES, odd ? parts[2] : parts[3], 1);
  return (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, 2);
}

// The sum of `x` over the threads before the caller. Every thread of the block calls it.
INLINE u32 block_sum_before(u32 x, u32 (&warp_totals)[WARP]) {
  u32 through = x;
#pragma unroll
  for (u32 step = 1; step < WARP; step *= 2) {
    u32 earlier = __shfl_up_sync(ALL_LANES, through, step);
    if (lane_id() >= step) through += earlier;
  }
  if (lane_id() == WARP - 1) warp_totals[warp_id()] = through;
  __syncthreads();
  u32 before = __reduce_add_sync(ALL_LANES, lane_id() < warp_id() ? warp_totals[lane_id()] : 0);
  __syncthreads();
  return before + through - x;
}

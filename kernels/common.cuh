// Names, sort keys and warp reductions that every kernel uses.
#pragma once
#include <cuda_fp16.h>

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

#define INLINE __device__ __forceinline__

constexpr u32 WARP = 32, ALL_LANES = 0xffffffffu;
constexpr u32 DEGREE = WARP;
constexpr u32 NONE = 0xffffffffu;
constexpr u64 NO_KEY = ~0ull;
// Beyond any real distance, yet finite, so that an index packed into its low bits is no NaN.
constexpr float FAR = 3e38f, FARTHEST_REAL = 1e38f;

INLINE u32 lane_id() { return threadIdx.x % WARP; }
INLINE u32 warp_id() { return threadIdx.x / WARP; }
INLINE u32 warps_in_block() { return blockDim.x / WARP; }
INLINE u32 warp_in_grid() { return blockIdx.x * warps_in_block() + warp_id(); }
INLINE u64 thread_in_grid() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

// How many lanes of `mask` come before the caller's.
INLINE u32 lanes_before(u32 mask) { return __popc(mask & ((1u << lane_id()) - 1)); }

// A float's bits, changed so that unsigned order is the floats' order.
INLINE u32 ordered(float x) {
  u32 bits = __float_as_uint(x);
  return bits ^ (u32(int(bits) >> 31) | 0x80000000u);
}

INLINE float unordered(u32 bits) { return __uint_as_float(bits ^ (u32(int(~bits) >> 31) | 0x80000000u)); }

// A key sorts by distance, then by slot. Its lowest bit marks a row that a walk has expanded.
constexpr u64 EXPANDED = 1;
INLINE u64 make_key(float distance, u32 slot) { return u64(ordered(distance)) << 32 | slot << 1; }
INLINE float distance_of(u64 key) { return unordered(key >> 32); }
INLINE u32 slot_of(u64 key) { return u32(key) >> 1; }

// How many of `count` sorted keys are below `key`.
INLINE u32 sorted_keys_below(const u64* keys, u32 count, u64 key) {
  u32 below = 0;
  for (u32 step = count ? 0x80000000u >> __clz(count) : 0; step; step /= 2)
    if (below + step <= count && keys[below + step - 1] < key) below += step;
  return below;
}

// The same, for keys in any order.
INLINE u32 keys_below(const u64* keys, u32 count, u64 key) {
  u32 below = 0;
#pragma unroll 8
  for (u32 i = 0; i < count; i++) below += keys[i] < key;
  return below;
}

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
  bool odd = lane_id() & 1, upper = lane_id() & 2;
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

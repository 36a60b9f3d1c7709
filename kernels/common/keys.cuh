// A distance and a slot in one word, which sorts as they do.
#pragma once
#include "warp.cuh"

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

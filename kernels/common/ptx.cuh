// Instructions that CUDA C++ has no intrinsic for. All exist from sm_80 on.
#pragma once
#include "warp.cuh"

// The block's dynamic shared memory, from `offset` bytes on.
template <class T>
INLINE T* shared_at(u32 offset) {
  extern __shared__ __align__(128) u8 dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared + offset);
}

// To about 20 bits. The exact one is a call, after which the compiler guards every shuffle against lanes that
// have parted ways.
INLINE double rough_rsqrt(double x) {
  asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
}

// Starts a copy from global to shared memory.
INLINE void copy_async_16(void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(u32(__cvta_generic_to_shared(to))),
               "l"(from));
}

INLINE void copy_async_8(void* to, const void* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(u32(__cvta_generic_to_shared(to))),
               "l"(from));
}

INLINE void close_copy_group() { asm volatile("cp.async.commit_group;"); }

// Waits until at most PENDING of this thread's groups are unfinished.
template <int PENDING>
INLINE void await_copy_groups() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Loads four matrices of 8 rows x 16 bytes. Lane i names row i % 8 of matrix i / 8.
INLINE uint4 load_matrices(const void* row) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(u32(__cvta_generic_to_shared(row)))
               : "memory");
  return m;
}

// sums (16 x 8) += a (16 x 32) times b (8 x 32) transposed, in signed bytes, on tensor cores.
INLINE void multiply_matrices(int (&sums)[4], uint4 a, u32 b_low, u32 b_high) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, "
      "%1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
}

// The same for 256 bits in place of 32 bytes.
INLINE void multiply_bit_matrices(int (&sums)[4], uint4 a, u32 b_low, u32 b_high) {
  asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, "
      "%9}, "
      "{%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
}

// One of those two, for values of BITS bits.
template <u32 BITS>
INLINE void add_products(int (&sums)[4], uint4 a, u32 b_low, u32 b_high) {
  if (BITS == 1) multiply_bit_matrices(sums, a, b_low, b_high);
  else multiply_matrices(sums, a, b_low, b_high);
}

// sum + the dot product of four unsigned bytes and four signed ones.
INLINE int dot_unsigned_signed(u32 a, u32 b, int sum) {
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

// `holds ? a : b` for any word. The compiler turns a chain of those into an index, and the array into memory.
template <class Word>
INLINE Word select(bool holds, Word a, Word b) {
  asm("{.reg .pred p; setp.ne.u32 p, %2, 0; selp.b32 %0, %1, %0, p;}"
      : "+r"((u32&)b)
      : "r"((u32&)a), "r"(u32(holds)));
  return b;
}

INLINE void prefetch_to_l2(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

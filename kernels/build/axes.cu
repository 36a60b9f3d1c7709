// The dense algebra that finds the rows' principal axes, by orthogonal iteration (Golub and Van Loan, Matrix
// Computations, section 8.2).
#include "../storage/coding.cuh"

// Value k of vector i is at data[i * apart + k * step].
HOST_TOO struct Strided {
  const float* data;
  u32 count, apart, step, unused;
};

// Row i of the product holds the dot products of a's vector i with each of b's.
HOST_TOO struct Multiply {
  Strided a, b;
  float* product;
  u32 len;
  float diagonal;  // is added along it
};

HOST_TOO constexpr u32 PRODUCT_TILE = 64;
HOST_TOO constexpr u32 PRODUCT_THREADS = 256;
constexpr u32 DEPTH = 16;
using Strip = float[DEPTH][PRODUCT_TILE + 4];

INLINE void load_strip(Strip& strip, const Strided& from, u32 tile, u32 first, u32 len) {
#pragma unroll
  for (u32 at = threadIdx.x; at < DEPTH * PRODUCT_TILE; at += PRODUCT_THREADS) {
    // Neighbouring threads read neighbouring floats.
    u32 k = from.step == 1 ? at % DEPTH : at / PRODUCT_TILE;
    u32 i = from.step == 1 ? at / DEPTH : at % PRODUCT_TILE;
    u64 vector = tile * PRODUCT_TILE + i;
    bool real = vector < from.count && first + k < len;
    strip[k][i] = real ? from.data[vector * from.apart + u64(first + k) * from.step] : 0;
  }
}

// A block for each tile of the product, and a thread for 4 x 4 of its values.
extern "C" __global__ void __launch_bounds__(PRODUCT_THREADS) multiply(const __grid_constant__ Multiply job) {
  __shared__ __align__(16) Strip a, b;
  u32 row = threadIdx.x / 16 * 4;
  u32 column = threadIdx.x % 16 * 4;
  float sums[4][4] = {};
  for (u32 first = 0; first < job.len; first += DEPTH) {
    load_strip(a, job.a, blockIdx.x, first, job.len);
    load_strip(b, job.b, blockIdx.y, first, job.len);
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < DEPTH; k++)
#pragma unroll
      for (u32 at = 0; at < 16; at++) sums[at / 4][at % 4] += a[k][row + at / 4] * b[k][column + at % 4];
    __syncthreads();
  }
#pragma unroll
  for (u32 at = 0; at < 16; at++) {
    u64 i = blockIdx.x * PRODUCT_TILE + row + at / 4;
    u32 j = blockIdx.y * PRODUCT_TILE + column + at % 4;
    if (i < job.a.count && j < job.b.count)
      job.product[i * job.b.count + j] = sums[at / 4][at % 4] + (i == j ? job.diagonal : 0);
  }
}

// `count` vectors of `len` floats, one after another.
HOST_TOO struct DenseVectors {
  float* data;
  u32 count, len;
  u32 first, unused;  // for orthonormalise

  INLINE float* at(u32 i) const { return data + u64(i) * len; }
};

INLINE void normalise(float* vector, u32 len) {
  double square = precise_dot(vector, vector, len);
  double gain = square > 0 ? rsqrt(square) : 0;
  for (u32 i = lane_id(); i < len; i += WARP) vector[i] *= gain;
}

// A warp for each vector.
extern "C" __global__ void normalise_each(const __grid_constant__ DenseVectors job) {
  if (warp_in_grid() < job.count) normalise(job.at(warp_in_grid()), job.len);
}

INLINE void take_off(const float* unit, float* vector, u32 len) {
  float along = 0;
#pragma unroll 8
  for (u32 i = lane_id(); i < len; i += WARP) along += unit[i] * vector[i];
  along = warp_sum(along);
#pragma unroll 8
  for (u32 i = lane_id(); i < len; i += WARP) vector[i] -= along * unit[i];
}

// One step of modified Gram-Schmidt, with a warp for each vector from `first` on and its floats in shared
// memory. All lose their part along the last step's vectors, and the first block then finishes its own.
extern "C" __global__ void __launch_bounds__(1024) orthonormalise(const __grid_constant__ DenseVectors job) {
  u32 at = job.first + warp_in_grid();
  float* own = shared_at<float>(0) + warp_id() * job.len;
  for (u32 i = lane_id(); i < job.len; i += WARP) own[i] = at < job.count ? job.at(at)[i] : 0;
  for (u32 done = job.first - min(job.first, warps_in_block()); done < job.first; done++)
    take_off(job.at(done), own, job.len);
  for (u32 turn = 0; blockIdx.x == 0 && turn < warps_in_block(); turn++) {
    if (warp_id() == turn) normalise(own, job.len);
    __syncthreads();
    if (warp_id() > turn) take_off(shared_at<float>(0) + turn * job.len, own, job.len);
  }
  for (u32 i = lane_id(); at < job.count && i < job.len; i += WARP) job.at(at)[i] = own[i];
}

// Lists the slots that filters allow, in no set order.
#include "../storage/filter.cuh"

HOST_TOO constexpr u32 SELECT_THREADS = 256;
HOST_TOO constexpr u32 SLOTS_A_THREAD = 8;

HOST_TOO struct Select {
  FilterArgs filter;  // each of its own filters has room for `count` slots
  u32* counts;        // of the slots that each allows, which may be more; they start at 0
};

// The grid's second axis is for the filters.
extern "C" __global__ void __launch_bounds__(SELECT_THREADS)
    select_slots(const __grid_constant__ Select job) {
  __shared__ u32 warp_totals[WARP], start;
  OwnFilter own = job.filter.each[blockIdx.y];
  u32 first = blockIdx.x * SELECT_THREADS * SLOTS_A_THREAD + threadIdx.x;
  u32 allowed = 0;
  for (u32 turn = 0; turn < SLOTS_A_THREAD; turn++) {
    u32 slot = first + turn * SELECT_THREADS;
    allowed |= (slot < job.filter.count && job.filter.has(own.program, slot)) << turn;
  }
  if (!__syncthreads_or(allowed)) return;
  u32 place = block_sum_before(__popc(allowed), warp_totals);
  if (threadIdx.x == SELECT_THREADS - 1) start = atomicAdd(job.counts + blockIdx.y, place + __popc(allowed));
  __syncthreads();
  for (place += start; allowed && place < own.count; allowed &= allowed - 1)
    const_cast<u32*>(own.listed)[place++] = first + (__ffs(allowed) - 1) * SELECT_THREADS;
}

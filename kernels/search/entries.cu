// Chooses where each walk of a batch starts, and the order in which the walks run.
#include "../distance/finalists.cuh"

HOST_TOO struct ChooseEntries {
  const Descriptor* index;
  DeviceCodes queries;
  float* finalists;
  u64* nearest_entry;
  u32 count, unused;
};

extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
    choose_entries(const __grid_constant__ ChooseEntries job) {
  Operands operands = {job.queries, job.index->entry_codes};
  sweep_in_parts<ByteTile>(operands, {0, job.count}, job.index->entry_count, job.finalists,
                           job.nearest_entry);
}

HOST_TOO struct OrderQueries {
  const Descriptor* index;
  const u64* nearest_entry;
  u32* order;
  u32 count;
  u32 grades;  // of distance from the nearest entry; a power of two
};

HOST_TOO constexpr u32 ORDER_BINS = 1024;

// Walks that start near each other read the same rows, and find them in cache if they run together. Those
// that start far from their queries tend to be long, and would hold up the batch if they came last. One block
// of ORDER_BINS threads does a counting sort. The order changes no answer.
extern "C" __global__ void __launch_bounds__(ORDER_BINS)
    order_queries(const __grid_constant__ OrderQueries job) {
  __shared__ u32 bins[ORDER_BINS], warp_totals[WARP];
  __shared__ float2 moments[WARP];
  float2 own = {};
  if (job.grades > 1) {
#pragma unroll 8
    for (u32 query = threadIdx.x; query < job.count; query += ORDER_BINS) {
      float distance = distance_of(job.nearest_entry[query]);
      own = {own.x + distance, own.y + distance * distance};
    }
  }
  own = {warp_sum(own.x), warp_sum(own.y)};
  if (lane_id() == 0) moments[warp_id()] = own;
  __syncthreads();
  float mean = warp_sum(moments[lane_id()].x) / job.count;
  float variance = warp_sum(moments[lane_id()].y) / job.count - mean * mean;
  // The grades span three deviations.
  float grades_a_distance = job.grades * rsqrtf(9 * variance);
  u32 bins_a_grade = ORDER_BINS / job.grades;
  float bins_an_entry = float(bins_a_grade) / job.index->entry_count;
  auto bin_of = [&](u32 query) {
    u64 nearest = job.nearest_entry[query];
    float grade = job.grades / 2 + (mean - distance_of(nearest)) * grades_a_distance;
    return u32(fminf(fmaxf(grade, 0), job.grades - 1)) * bins_a_grade +
           min(u32(slot_of(nearest) * bins_an_entry), bins_a_grade - 1);
  };
  bins[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 8
  for (u32 query = threadIdx.x; query < job.count; query += ORDER_BINS) atomicAdd(bins + bin_of(query), 1);
  __syncthreads();
  bins[threadIdx.x] = block_sum_before(bins[threadIdx.x], warp_totals);
  __syncthreads();
#pragma unroll 8
  for (u32 query = threadIdx.x; query < job.count; query += ORDER_BINS)
    job.order[atomicAdd(bins + bin_of(query), 1)] = query;
}

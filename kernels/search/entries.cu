// Chooses where each walk of a batch starts, and the order in which the walks run.
#include "../distance/finalists.cuh"

HOST_TOO struct ChooseEntries {
  const Descriptor* index;
  DeviceCodes queries;
  float* finalists;
  u64* nearest_entry;
  u32 count, unused;
};

#define CHOOSE_ENTRIES(name, Tile)                                                        \
  extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)                           \
      name(const __grid_constant__ ChooseEntries job) {                                   \
    Operands operands = {job.queries, job.index->entry_codes};                            \
    sweep_in_parts<Tile>(operands, {0, job.count}, job.index->entry_count, job.finalists, \
                         job.nearest_entry);                                              \
  }
CHOOSE_ENTRIES(choose_entries, ByteTile)
CHOOSE_ENTRIES(choose_entries_by_bits, BitTile)

HOST_TOO struct OrderQueries {
  const Descriptor* index;
  const u64* nearest_entry;
  u32* order;
  u32 count, unused;
};

HOST_TOO constexpr u32 ORDER_BINS = 1024;

// Walks that start near each other read the same rows, and find them in cache if they run together.
// One block of ORDER_BINS threads does a counting sort. The order changes no answer.
extern "C" __global__ void __launch_bounds__(ORDER_BINS)
    order_queries(const __grid_constant__ OrderQueries job) {
  __shared__ u32 bins[ORDER_BINS], warp_totals[WARP];
  float bins_an_entry = float(ORDER_BINS) / job.index->entry_count;
  auto bin_of = [&](u32 query) {
    return min(u32(slot_of(job.nearest_entry[query]) * bins_an_entry), ORDER_BINS - 1);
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

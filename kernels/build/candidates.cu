// Finds each row's candidate neighbours: its nearest cells first, then its nearest rows in those, as an
// inverted-file (IVF) search does.
// A "probe" is one row asking one cell; probe p is row p / probes_a_row of the batch.
#include "../distance/finalists.cuh"

// A counting sort of a batch's probes by cell. Their order within a cell changes no result.
HOST_TOO struct Probes {
  const u32* cells;  // of each probe, or NONE
  u32* places;       // of each probe among its cell's
  u32* counts;       // of each cell's probes; zero before count_probes
  u32* starts;       // cell_count + 1 sums of those
  u32* tile_starts;  // the same, in whole tiles
  u32* sorted;
  u32 count, cell_count;
};

extern "C" __global__ void count_probes(const __grid_constant__ Probes probes) {
  u64 probe = thread_in_grid();
  if (probe < probes.count && probes.cells[probe] != NONE)
    probes.places[probe] = atomicAdd(probes.counts + probes.cells[probe], 1);
}

// One block.
extern "C" __global__ void sum_probes(const __grid_constant__ Probes probes) {
  __shared__ u32 warp_totals[WARP];
  u32 share = probes.cell_count / blockDim.x + 1;
  u32 first = min(threadIdx.x * share, probes.cell_count);
  u32 end = min(first + share, probes.cell_count);
  u32 count = 0;
  u32 tiles = 0;
  for (u32 cell = first; cell < end; cell++) {
    count += probes.counts[cell];
    tiles += (probes.counts[cell] + TILE - 1) / TILE;
  }
  count = block_sum_before(count, warp_totals);
  tiles = block_sum_before(tiles, warp_totals);
  if (threadIdx.x == 0) probes.starts[0] = probes.tile_starts[0] = 0;
  for (u32 cell = first; cell < end; cell++) {
    probes.starts[cell + 1] = count += probes.counts[cell];
    probes.tile_starts[cell + 1] = tiles += (probes.counts[cell] + TILE - 1) / TILE;
  }
}

extern "C" __global__ void sort_probes(const __grid_constant__ Probes probes) {
  u64 probe = thread_in_grid();
  if (probe < probes.count && probes.cells[probe] != NONE)
    probes.sorted[probes.starts[probes.cells[probe]] + probes.places[probe]] = probe;
}

HOST_TOO struct NearestInCells {
  Operands operands;
  Probes probes;
  const u32* cell_starts;
  float* finalists;  // of each probe
  u32 first_row, probes_a_row;
};

template <class Tile>
INLINE void sweep_cell(const NearestInCells& job, u32 cell) {
  u32 first = job.probes.starts[cell] + (blockIdx.x - job.probes.tile_starts[cell]) * TILE;
  u32 count = job.probes.starts[cell + 1] - first;
  const u32* probes = job.probes.sorted + first;
  auto query_at = [&](u32 i) { return job.first_row + probes[min(i, count - 1)] / job.probes_a_row; };
  Finalists found;
  sweep<Tile>(job.operands, query_at,
              {job.cell_starts[cell], 1, job.cell_starts[cell + 1] - job.cell_starts[cell], true}, found);
#pragma unroll
  for (u32 a = 0; a < 4; a++)
    if (own_query(a) < count) found.store(a, job.finalists + u64(probes[own_query(a)]) * FINALISTS);
}

// A block for each tile of probes. The host knows only a bound on their number.
extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2)
    nearest_in_cells(const __grid_constant__ NearestInCells job) {
  u32 cell = 0;
  u32 cells = job.probes.cell_count;
  for (u32 step = 0x80000000u >> __clz(cells); step; step /= 2)
    if (cell + step <= cells && job.probes.tile_starts[cell + step] <= blockIdx.x) cell += step;
  if (cell == cells) return;
  if (job.operands.queries.bits == 8) sweep_cell<ByteTile>(job, cell);
  else sweep_cell<FloatTile>(job, cell);
}

HOST_TOO struct SelectNearest {
  const float* finalists;  // `runs` sets for each row of the batch
  // When choosing rows, the cell behind each run. Null when choosing among interleaved centres.
  const u32* probed_cells;
  const u32* cell_starts;
  const u32* home_cells;  // of the batch's rows
  u32* chosen;            // `keep` for each row: itself or its home cell, then the nearest others, then NONE
  u32 first_row, count, runs, keep;
};

// A warp for each row, with runs x FINALISTS words of shared memory. `runs` is at most 64.
extern "C" __global__ void select_nearest(const __grid_constant__ SelectNearest job) {
  u64 row = warp_in_grid();
  if (row >= job.count) return;
  u32 own = job.probed_cells ? job.first_row + row : job.home_cells[row];
  auto offset_of = [&](u32 place) { return job.probed_cells ? staggered(place) : place * job.runs; };
  auto start_of = [&](u32 run) {
    if (!job.probed_cells || run >= job.runs) return run;
    u32 cell = job.probed_cells[row * job.runs + run];
    return cell == NONE ? NONE : job.cell_starts[cell];
  };
  u32 starts[2] = {start_of(lane_id()), start_of(WARP + lane_id())};
  auto start_of_run = [&](u32 run) {
    return __shfl_sync(ALL_LANES, run < WARP ? starts[0] : starts[1], run);
  };

  // A lane keeps one finalist of each run, and reads no other lane's.
  u32* ranks = shared_at<u32>(0) + warp_id() * job.runs * FINALISTS + lane_id();
#pragma unroll 8
  for (u32 run = 0; run < job.runs; run++) {
    u32 start = start_of_run(run);
    float finalist = start == NONE ? FAR : job.finalists[(row * job.runs + run) * FINALISTS + lane_id()];
    bool wanted = finalist < FARTHEST_REAL && start + offset_of(place_of(finalist)) != own;
    ranks[run * WARP] = wanted ? (ordered(finalist) & ~PLACE_MASK) | place_of(finalist) : NONE;
  }

  // Bisects for the highest distance that has at most `others` finalists below it.
  u32 others = job.keep - 1;
  u32 limit = 0;
  u32 below_limit = 0;
  for (u32 bit = 1u << 31; bit > PLACE_MASK; bit /= 2) {
    u32 below = 0;
#pragma unroll 8
    for (u32 run = 0; run < job.runs; run++) below += ranks[run * WARP] < (limit | bit);
    below = __reduce_add_sync(ALL_LANES, below);
    if (below <= others) {
      limit |= bit;
      below_limit = below;
    }
  }

  u32* chosen = job.chosen + row * job.keep;
  u32 next_below = 1;
  u32 next_tied = 1 + below_limit;
  for (u32 run = 0; run < job.runs; run++) {
    u32 rank = ranks[run * WARP];
    u32 id = start_of_run(run) + offset_of(rank & PLACE_MASK);
    bool below = rank < limit;
    bool tied = rank != NONE && (rank & ~PLACE_MASK) == limit;
    u32 lanes_below = __ballot_sync(ALL_LANES, below);
    u32 lanes_tied = __ballot_sync(ALL_LANES, tied);
    u32 at = below ? next_below + lanes_before(lanes_below) : next_tied + lanes_before(lanes_tied);
    if ((below || tied) && at < job.keep) chosen[at] = id;
    next_below += __popc(lanes_below);
    next_tied += __popc(lanes_tied);
  }
  for (u32 at = next_tied + lane_id(); at < job.keep; at += WARP) chosen[at] = NONE;
  if (lane_id() == 0) chosen[0] = own;
}

// Measures each row's surroundings, by which a walk tells a query that lies among the rows from an outlier.
#include "../distance/exact.cuh"

HOST_TOO struct SurveyRows {
  const Descriptor* index;
  float* from_centre;  // gets the squared length of each row's point
  u32 first, count;
};

// A warp for each row, with padded_dim floats of shared memory. A walk takes the mean of many rows' spacings,
// so four edges a row are enough.
extern "C" __global__ void survey_rows(const __grid_constant__ SurveyRows job) {
  if (warp_in_grid() >= job.count) return;
  const Descriptor& index = *job.index;
  u32 slot = job.first + warp_in_grid();
  CodingSpace space = index.row_space;
  float* values = point_of_warp(space);
  u32 edge = index.edges[u64(slot) * DEGREE + lane_id()];
  load_row<OneWarp>(index.rows, slot, values, space.padded_dim);
  double square = precise_dot(values, values, index.rows.dim);

  u32 edges = __popc(__ballot_sync(ALL_LANES, edge != NONE));
  u32 sampled = __shfl_sync(ALL_LANES, edge, (lane_id() % 4 * 8 + slot % 8) * edges / DEGREE);
  ExactQuery row(index.rows, index.metric == COSINE ? COSINE : SQUARED_L2, values, square);
  float spacing = warp_sum(row.distance(edges ? sampled : slot) / WARP);

  __syncwarp();
  double gain = place_in<OneWarp>(space, values, values);
  // Under cosine a zero row is at right angles to every row.
  float from_centre = precise_dot(values, values, index.rows.dim) + (gain == 0);
  if (lane_id() > 0) return;
  index.spacings[slot] = spacing;
  if (index.lengths) index.lengths[slot] = sqrt(square);
  job.from_centre[warp_in_grid()] = from_centre;
}

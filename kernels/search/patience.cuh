// When a walk that aims at a recall may stop. src/search/patience.rs explains the rule.
#pragma once
#include "../distance/scorers.cuh"

HOST_TOO constexpr u32 SURVEYED_ROWS = 32;
HOST_TOO constexpr u32 REFERENCE_HIT = 10;
HOST_TOO constexpr u32 WINDOW_MARGIN = 20;
HOST_TOO constexpr float OUTLIER_MULTIPLE = 1.4f;
HOST_TOO constexpr float HEAD_START = 1.5f;
HOST_TOO constexpr u32 TRIAL_SHARE = 16;
HOST_TOO constexpr float SLOW = 0.75f;
HOST_TOO constexpr float SLOW_GROWTH = 0.2f;
HOST_TOO constexpr float MOST_FOR_SLOW = 0.25f;

HOST_TOO struct PatienceArgs {
  float factor;  // 0 for a fixed effort
  float power, least_growth;
  float discount;  // the part of the head start that a query among the rows does without
  u32 window, first_beam, scan_beam, ties_are_copies;
};

// Puts a scorer's distances on the scale of the rows' spacings.
struct Gauge {
  float scale;  // 0 for a query from which all rows are equally far
  float offset;

  // A whole warp calls it. The query's `values` are read unless the metric is squared L2.
  static INLINE Gauge of(const Descriptor& index, Form form, const float* values) {
    if (form == BYTES || index.metric == SQUARED_L2) return {1, 0};
    double square = precise_dot(values, values, index.rows.dim);
    double inverse = square > 0 ? rough_rsqrt(square) : 0;
    if (index.metric == COSINE) return {square == 0 ? 0 : form == CODE ? 0.5f : 1.f, 0};
    if (form != CODE) return {float(fmin(inverse, double(FAR))), 0};
    return {square == 0 ? 0 : __fdividef(0.5f, index.query_space.length),
            float(-inverse * precise_dot(values, index.row_space.centre, index.rows.dim))};
  }

  // The multiple of the mean depth of discovery that a walk with this list must reach.
  // Exact divisions would be calls, around which the walk would spill its registers.
  INLINE float multiple(const PatienceArgs& patience, const Descriptor& index, const u64* list,
                        u32 size) const {
    u32 rows = min(size, SURVEYED_ROWS);
    u32 hits = min(size, REFERENCE_HIT);
    float spacing = lane_id() < rows ? index.spacings[slot_of(list[lane_id()])] : 0;
    float near = scale * distance_of(list[hits - 1]) + offset;
    float far = scale * distance_of(list[rows - 1]) + offset;
    if (index.metric == INNER_PRODUCT) {
      // From the query made as long as its hits.
      float length =
          warp_sum(lane_id() < hits ? index.lengths[slot_of(list[lane_id()])] : 0) * __fdividef(1, hits);
      near = 2 * length * (length + near);
      far = 2 * length * (length + far);
    }
    spacing = warp_sum(__fdividef(spacing, rows));
    float outlier_factor = near > spacing ? __fdividef(near, spacing) : 1;
    float crowding = near > 0 ? fminf(fmaxf(__fdividef(patience.least_growth * near, far - near), 1), 2) : 1;
    return patience.factor * crowding * __powf(outlier_factor, patience.power);
  }
};

// Whether `key` is strictly nearer than the last of a list's first `window` rows.
INLINE bool is_nearer(u64 key, const u64* list, u32 size, u32 window) {
  return size < window || key >> 32 < list[window - 1] >> 32;
}

// How far a walk has come. Every thread of the walk holds the same.
struct Progress {
  u32 sought;  // the places that hold the hits
  u32 beam;    // the walk is next reviewed when this many rows are expanded
  u32 depth;
  float found_at;  // the mean depth at which the rows in the window were found

  INLINE void note_arrivals(const PatienceArgs& patience, u32 in_window) {
    found_at += __fdividef(in_window, patience.window) * (depth - found_at);
  }
};

// What only a review of the walk needs.
struct Outlook {
  Gauge gauge;
  float multiple;
  u32 multiple_until;  // the depth at which it is worked out again
  u32 copies;          // among the best rows: they take places in the beam, and lead nowhere new

  INLINE bool is_outlier(const PatienceArgs& patience) const {
    return multiple > OUTLIER_MULTIPLE * patience.factor;
  }

  // The beam that the query needs, as far as can be told with `settled` rows expanded. A whole warp calls it.
  INLINE u32 wanted(const PatienceArgs& patience, const Descriptor& index, const Progress& progress,
                    const u64* list, u32 size, u32 settled) {
    u32 sought = progress.sought;
    if (gauge.scale == 0) return sought;
    if (settled >= multiple_until) {
      multiple = gauge.multiple(patience, index, list, size);
      multiple_until = 2 * settled;
      bool ties = lane_id() + 1 < size && list[lane_id()] >> 32 == list[lane_id() + 1] >> 32;
      copies = __popc(__ballot_sync(ALL_LANES, ties && patience.ties_are_copies));
    }
    float deeper = fmaxf(__fdividef(WINDOW_MARGIN + sought + sought / 4, patience.window), 1);
    float past_slow = __fdividef(progress.found_at, patience.window) - SLOW;
    deeper *= 1 + fminf(fmaxf(SLOW_GROWTH * past_slow, 0), MOST_FOR_SLOW);
    float beam = ceilf(multiple * deeper * (progress.found_at + HEAD_START) - patience.discount) + copies;
    return max(sought, u32(fminf(beam, index.rows.count)));
  }
};

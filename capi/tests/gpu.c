// The calls that take device memory and a stream.
#include <math.h>

#include "../examples/driver.h"
#include "support.h"

static WarpwalkRows uploaded(WarpwalkRows rows, void* stream) {
  rows.values = gpu_upload(rows.values, rows.bytes, stream);
  return rows;
}

void test_gpu(int ordinal) {
  gpu_enter(ordinal);
  void* stream = gpu_stream();
  WarpwalkRows first = uploaded(POINTS(1, 2), stream), later = uploaded(POINTS(5, 9), stream);
  WarpwalkOptions* options = new_options();
  WarpwalkBuilder* builder;
  WarpwalkIndex* index;
  OK(warpwalk_builder_new(options, &builder));
  OK(warpwalk_builder_add_from_device(builder, NULL, 0, &first, NULL, stream));
  OK(warpwalk_builder_finish(builder, &index));
  REFUSED(warpwalk_add_from_device(index, IDS(1, 2), &later, NULL, stream), "has already");
  OK(warpwalk_upsert_from_device(index, IDS(1, 2), &later, NULL, stream));
  OK(warpwalk_add_from_device(index, IDS(3, 4), &first, NULL, stream));
  float values[5];
  OK(warpwalk_get(index, IDS(0, 1, 2, 3, 4), values, 5));
  assert(memcmp(values, (float[]){1, 5, 9, 1, 2}, sizeof values) == 0);

  WarpwalkRows queries = uploaded(POINTS(8, NAN), stream), pageable = POINTS(8, 8);
  WarpwalkNeighbors neighbors = {gpu_alloc(16), gpu_alloc(8), gpu_alloc(8), 2, 1};
  WarpwalkSearchOptions* nearest;
  WarpwalkPendingSearch* pending;
  OK(warpwalk_search_options_new(1, &nearest));
  REFUSED(warpwalk_search_on_stream(index, &pageable, nearest, &neighbors, stream, &pending), "pageable");
  OK(warpwalk_search_on_stream(index, &queries, nearest, &neighbors, stream, &pending));
  REFUSED(warpwalk_pending_search_wait(pending), "query row 1");
  warpwalk_pending_search_free(pending);
  uint64_t ids[2];
  gpu_download(ids, neighbors.ids, sizeof ids, stream);
  assert(ids[0] == 2 && ids[1] == UINT64_MAX);

  OK(warpwalk_search_on_stream(index, &later, nearest, &neighbors, NULL, &pending));
  for (bool done = false; !done;) OK(warpwalk_pending_search_poll(pending, &done));
  warpwalk_pending_search_free(pending);
  gpu_download(ids, neighbors.ids, sizeof ids, stream);
  assert(ids[0] == 1 && ids[1] == 2);

  warpwalk_search_options_free(nearest);
  warpwalk_index_free(index);
  warpwalk_builder_free(builder);
  warpwalk_options_free(options);
  const void* memory[] = {first.values,  later.values,        queries.values,
                          neighbors.ids, neighbors.distances, neighbors.counts};
  for (size_t at = 0; at < COUNT(memory); at++) gpu_free(memory[at]);
  gpu_stream_free(stream);
}

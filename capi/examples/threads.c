// Builds an index from batches. Then each of several tenants searches its own rows from its own thread, while
// the main thread writes and saves. On a GPU, each also searches device memory on a stream of its own.
//
//   cc threads.c $(pkg-config --cflags --libs warpwalk) -pthread -ldl -o threads
//   ./threads DEVICE [ROWS]    # cpu, cuda or cuda:N; it leaves threads.warpwalk in the current folder
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <warpwalk.h>

#include "driver.h"

enum { DIM = 16, K = 10, TENANTS = 4, BATCH = 100, QUERIES = 8, ROUNDS = 5 };

static const char* const PATH = "threads.warpwalk";

static void check(WarpwalkError* error) {
  if (!error) return;
  const char* hint = warpwalk_error_advice(error) == WARPWALK_ADVICE_RETRY ? "; try again later" : "";
  fprintf(stderr, "%s%s\n", warpwalk_error_message(error), hint);
  warpwalk_error_free(error);
  exit(1);
}

static void require(bool holds, const char* claim) {
  if (holds) return;
  fprintf(stderr, "it is false that %s\n", claim);
  exit(1);
}

// The row with this id, which belongs to the tenant id % TENANTS.
static void make_row(uint64_t id, float* row) {
  unsigned seed = id * 2654435761u;
  for (int at = 0; at < DIM; at++) row[at] = (float)rand_r(&seed) / (float)RAND_MAX;
}

static WarpwalkRows rows_at(const void* values, size_t count) {
  return (WarpwalkRows){.values = values,
                        .bytes = count * DIM * sizeof(float),
                        .count = count,
                        .dim = DIM,
                        .element = WARPWALK_ELEMENT_F32};
}

// Fills in the batch that starts with the id `first`, and returns its attributes.
static WarpwalkAttributes* make_batch(uint64_t first, uint64_t ids[BATCH], float values[BATCH][DIM]) {
  int64_t tenants[BATCH];
  for (int row = 0; row < BATCH; row++) {
    ids[row] = first + row;
    tenants[row] = ids[row] % TENANTS;
    make_row(ids[row], values[row]);
  }
  WarpwalkAttributes* attributes;
  check(warpwalk_attributes_new(&attributes));
  check(warpwalk_attributes_add_integers(attributes, "tenant", tenants, BATCH));
  return attributes;
}

static WarpwalkIndex* build(const WarpwalkOptions* options, size_t count) {
  WarpwalkBuilder* builder;
  check(warpwalk_builder_new(options, &builder));
  check(warpwalk_builder_expect_rows(builder, count));
  for (uint64_t first = 0; first < count; first += BATCH) {
    uint64_t ids[BATCH];
    float values[BATCH][DIM];
    WarpwalkAttributes* attributes = make_batch(first, ids, values);
    WarpwalkRows rows = rows_at(values, BATCH);
    check(warpwalk_builder_add(builder, ids, BATCH, &rows, attributes));
    warpwalk_attributes_free(attributes);
  }
  WarpwalkIndex* index;
  check(warpwalk_builder_finish(builder, &index));
  warpwalk_builder_free(builder);
  return index;
}

typedef struct {
  const WarpwalkIndex* index;
  int gpu;  // its ordinal, or -1
  uint64_t number;
  int searched, found_itself;
} Tenant;

typedef struct {
  uint64_t ids[QUERIES][K];
  float distances[QUERIES][K];
  uint32_t counts[QUERIES];
} Answers;

// It only computes addresses, so `answers` may be in device memory.
static WarpwalkNeighbors neighbors_at(Answers* answers) {
  return (WarpwalkNeighbors){.ids = answers->ids[0],
                             .distances = answers->distances[0],
                             .counts = answers->counts,
                             .queries = QUERIES,
                             .k = K};
}

static void search_on_stream(const WarpwalkIndex* index, const WarpwalkRows* on_host,
                             const WarpwalkSearchOptions* options, void* stream, Answers* answers) {
  WarpwalkRows queries = rows_at(gpu_upload(on_host->values, on_host->bytes, stream), QUERIES);
  Answers* on_gpu = gpu_alloc(sizeof *on_gpu);
  WarpwalkNeighbors neighbors = neighbors_at(on_gpu);
  WarpwalkPendingSearch* pending;
  check(warpwalk_search_on_stream(index, &queries, options, &neighbors, stream, &pending));
  // Work that is queued behind the search needs no wait. The wait tells whether a query was refused.
  gpu_download(answers, on_gpu, sizeof *answers, stream);
  check(warpwalk_pending_search_wait(pending));
  warpwalk_pending_search_free(pending);
  gpu_free(on_gpu);
  gpu_free(queries.values);
}

static void judge(Tenant* tenant, const uint64_t asked[QUERIES], const Answers* answers) {
  for (int query = 0; query < QUERIES; query++) {
    require(answers->counts[query] == K, "each query has k hits");
    for (int hit = 0; hit < K; hit++) {
      require(answers->ids[query][hit] % TENANTS == tenant->number, "a tenant sees only its own rows");
    }
    tenant->searched++;
    tenant->found_itself += answers->ids[query][0] == asked[query] && answers->distances[query][0] == 0;
  }
}

static void* serve(void* argument) {
  Tenant* tenant = argument;
  WarpwalkFilter* own;
  WarpwalkSearchOptions* options;
  check(warpwalk_filter_compare_integer("tenant", WARPWALK_COMPARISON_EQ, tenant->number, &own));
  check(warpwalk_search_options_new(K, &options));
  check(warpwalk_search_options_set_filter(options, own));
  warpwalk_filter_free(own);
  void* stream = NULL;
  if (tenant->gpu >= 0) {
    gpu_enter(tenant->gpu);
    stream = gpu_stream();
  }

  for (int round = 0; round < ROUNDS; round++) {
    uint64_t asked[QUERIES];
    float values[QUERIES][DIM];
    for (int query = 0; query < QUERIES; query++) {
      asked[query] = (round * QUERIES + query) * TENANTS + tenant->number;
      make_row(asked[query], values[query]);
    }
    WarpwalkRows queries = rows_at(values, QUERIES);
    Answers answers;
    WarpwalkNeighbors neighbors = neighbors_at(&answers);
    check(warpwalk_search(tenant->index, &queries, options, &neighbors));
    judge(tenant, asked, &answers);
    if (stream) {
      Answers from_gpu;
      search_on_stream(tenant->index, &queries, options, stream, &from_gpu);
      judge(tenant, asked, &from_gpu);
    }
  }
  if (stream) gpu_stream_free(stream);
  warpwalk_search_options_free(options);
  return NULL;
}

// Each round adds a batch, removes half of it again, and makes that durable.
static void write_and_save(const WarpwalkIndex* index, uint64_t first) {
  for (int round = 0; round < ROUNDS; round++) {
    uint64_t ids[BATCH];
    float values[BATCH][DIM];
    WarpwalkAttributes* attributes = make_batch(first + round * BATCH, ids, values);
    WarpwalkRows rows = rows_at(values, BATCH);
    check(warpwalk_add(index, ids, BATCH, &rows, attributes));
    warpwalk_attributes_free(attributes);
    check(warpwalk_remove(index, ids, BATCH / 2, NULL));
    check(warpwalk_save_changes(index, PATH));
  }
}

int main(int argc, char** argv) {
  long count = argc > 2 ? atol(argv[2]) : 1000;
  if (argc < 2 || count < ROUNDS * QUERIES * TENANTS || count % BATCH != 0) {
    fprintf(stderr, "usage: %s DEVICE [ROWS], with ROWS a multiple of %d from 200\n", argv[0], BATCH);
    return 2;
  }
  WarpwalkOptions* options;
  check(warpwalk_options_new(&options));
  check(warpwalk_options_set_device(options, argv[1]));
  WarpwalkIndex* index = build(options, count);
  check(warpwalk_save(index, PATH));

  WarpwalkInfo info;
  check(warpwalk_info(index, &info));
  int gpu = -1;
  sscanf(info.device, "cuda:%d", &gpu);
  Tenant tenants[TENANTS];
  pthread_t threads[TENANTS];
  for (int at = 0; at < TENANTS; at++) {
    tenants[at] = (Tenant){.index = index, .gpu = gpu, .number = at};
    require(pthread_create(&threads[at], NULL, serve, &tenants[at]) == 0, "a thread starts");
  }
  write_and_save(index, count);
  int searched = 0, found_itself = 0;
  for (int at = 0; at < TENANTS; at++) {
    pthread_join(threads[at], NULL);
    searched += tenants[at].searched;
    found_itself += tenants[at].found_itself;
  }
  warpwalk_index_free(index);
  printf("%s: %d of %d queries found their own row first%s\n", info.device, found_itself, searched,
         gpu >= 0 ? ", half of them on streams" : "");
  require(found_itself >= 0.95 * searched, "the searches find their rows");

  check(warpwalk_load(PATH, options, &index));
  check(warpwalk_info(index, &info));
  printf("%s holds %zu rows\n", PATH, info.count);
  require(info.count == (size_t)count + ROUNDS * BATCH / 2, "the file holds every write");
  warpwalk_index_free(index);
  warpwalk_options_free(options);
}

// Each call does what the header says.
#include <math.h>

#include "support.h"

static void every_element_is_read_and_short_answers_are_padded(void) {
  // Each has the rows 1 and 3, but for the signed bytes' -1.
  const WarpwalkRows kinds[] = {
      POINTS(1, 3),
      {(uint16_t[]){0x3c00, 0x4200}, 4, 2, 1, WARPWALK_ELEMENT_F16},
      {(uint16_t[]){0x3f80, 0x4040}, 4, 2, 1, WARPWALK_ELEMENT_BF16},
      {(int8_t[]){-1, 3}, 2, 2, 1, WARPWALK_ELEMENT_I8},
      {(uint8_t[]){1, 3}, 2, 2, 1, WARPWALK_ELEMENT_U8},
  };
  WarpwalkOptions* options = new_options();
  WarpwalkSearchOptions* three;
  OK(warpwalk_search_options_new(3, &three));
  for (size_t at = 0; at < COUNT(kinds); at++) {
    WarpwalkIndex* index;
    OK(warpwalk_build(NULL, 0, &kinds[at], NULL, options, &index));
    WarpwalkInfo info;
    OK(warpwalk_info(index, &info));
    assert(info.element == kinds[at].element && info.dim == 1 && strcmp(info.metric, "l2") == 0);

    uint64_t ids[6];
    float distances[6];
    uint32_t counts[2];
    WarpwalkRows queries = POINTS(0, 3), none = points(NULL, 0);
    OK(warpwalk_search(index, &queries, three, &(WarpwalkNeighbors){ids, distances, counts, 2, 3}));
    assert(memcmp(ids, (uint64_t[]){0, 1, UINT64_MAX, 1, 0, UINT64_MAX}, sizeof ids) == 0);
    assert(memcmp(distances, (float[]){1, 9, INFINITY, 0}, 4 * sizeof(float)) == 0);
    assert(counts[0] == 2 && counts[1] == 2);
    OK(warpwalk_search(index, &none, three, &(WarpwalkNeighbors){.k = 3}));
    warpwalk_index_free(index);
  }
  warpwalk_search_options_free(three);
  warpwalk_options_free(options);
}

static void hamming_counts_bits(void) {
  WarpwalkOptions* options = new_options();
  OK(warpwalk_options_set_metric(options, "hamming"));
  WarpwalkRows rows = {(uint8_t[]){0x07, 0x80}, 2, 2, 1, WARPWALK_ELEMENT_U8};
  WarpwalkRows query = {(uint8_t[]){0}, 1, 1, 1, WARPWALK_ELEMENT_U8};
  WarpwalkIndex* index;
  WarpwalkSearchOptions* two;
  OK(warpwalk_build(NULL, 0, &rows, NULL, options, &index));
  OK(warpwalk_search_options_new(2, &two));
  uint64_t ids[2];
  float distances[2];
  OK(warpwalk_search(index, &query, two, &(WarpwalkNeighbors){ids, distances, &(uint32_t){0}, 1, 2}));
  assert(ids[0] == 1 && distances[0] == 1 && ids[1] == 0 && distances[1] == 3);
  WarpwalkInfo info;
  OK(warpwalk_info(index, &info));
  assert(info.element == WARPWALK_ELEMENT_U8 && info.dim == 1 && strcmp(info.metric, "hamming") == 0);
  warpwalk_search_options_free(two);
  warpwalk_index_free(index);
  warpwalk_options_free(options);
}

static void note_share(void* context, float share) { *(_Atomic float*)context = share; }

static void a_builder_follows_its_options(void) {
  _Atomic float share = 0;
  WarpwalkOptions* options = new_options();
  OK(warpwalk_options_set_metric(options, "ip"));
  OK(warpwalk_options_set_element(options, WARPWALK_ELEMENT_F16));
  OK(warpwalk_options_set_progress(options, note_share, &share));
  WarpwalkBuilder* builder;
  OK(warpwalk_builder_new(options, &builder));
  warpwalk_options_free(options);

  WarpwalkRows first = POINTS(1, 2), refused = POINTS(NAN), last = POINTS(3);
  OK(warpwalk_builder_add(builder, NULL, 0, &first, NULL));
  REFUSED(warpwalk_builder_add(builder, NULL, 0, &refused, NULL), "row 2 has NaN");
  OK(warpwalk_builder_add(builder, NULL, 0, &last, NULL));
  WarpwalkIndex *index, *again;
  OK(warpwalk_builder_finish(builder, &index));
  REFUSED(warpwalk_builder_finish(builder, &again), "has finished");
  REFUSED(warpwalk_builder_add(builder, NULL, 0, &last, NULL), "has finished");
  warpwalk_builder_free(builder);

  WarpwalkInfo info;
  OK(warpwalk_info(index, &info));
  assert(info.count == 3 && info.element == WARPWALK_ELEMENT_F16 && strcmp(info.metric, "ip") == 0);
  assert(share == 1);
  warpwalk_index_free(index);
}

static void writes_reach_the_file_and_not_a_copy(void) {
  WarpwalkOptions* options = new_options();
  WarpwalkIndex *index = new_index(), *copy, *loaded;
  OK(warpwalk_copy_to(index, options, &copy));
  // A path need not be UTF-8.
  const char* path = "\xff.warpwalk";
  OK(warpwalk_save(index, path));
  WarpwalkRows row = POINTS(8);
  REFUSED(warpwalk_add(index, IDS(10), &row, NULL), "has already");
  OK(warpwalk_upsert(index, IDS(10), &row, NULL));
  size_t removed;
  OK(warpwalk_remove(index, IDS(11, 99), &removed));
  assert(removed == 1);
  OK(warpwalk_save_changes(index, path));

  OK(warpwalk_load(path, options, &loaded));
  OK(warpwalk_compact(loaded));
  WarpwalkInfo info;
  OK(warpwalk_info(loaded, &info));
  float values[3];
  OK(warpwalk_get(loaded, IDS(10, 11, 12), values, 3));
  assert(values[0] == 8 && isnan(values[1]) && values[2] == 2);
  assert(info.count == 3 && info.removed == 0 && count_of(copy) == 4);
  assert(remove(path) == 0);
  warpwalk_index_free(loaded);
  warpwalk_index_free(copy);
  warpwalk_index_free(index);
  warpwalk_options_free(options);
}

static void the_doctor_tells_working_from_missing(void) {
  WarpwalkDiagnosis* found;
  OK(warpwalk_doctor("cpu", &found));
  assert(found->status == WARPWALK_STATUS_WORKING && !found->error && !*found->cause && *found->version);
  warpwalk_diagnosis_free(found);
  OK(warpwalk_doctor("cuda:999", &found));
  assert(found->status == WARPWALK_STATUS_ABSENT && strcmp(found->device, "cuda:999") == 0);
  assert(warpwalk_error_kind(found->error) == WARPWALK_KIND_NO_DEVICE && *found->cause && *found->remedy);
  warpwalk_diagnosis_free(found);
}

void test_calls(void) {
  every_element_is_read_and_short_answers_are_padded();
  hamming_counts_bits();
  a_builder_follows_its_options();
  writes_reach_the_file_and_not_a_copy();
  the_doctor_tells_working_from_missing();
}

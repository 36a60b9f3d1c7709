// Null, mis-sized and unknown arguments are errors that name them, and change nothing.
#include "support.h"

#define IS_NULL(call, name) REFUSED(call, "`" name "` is NULL")

static void null_handles(const WarpwalkIndex* index, const WarpwalkOptions* options) {
  WarpwalkRows rows = POINTS(7);
  WarpwalkIndex* made = (WarpwalkIndex*)index;
  IS_NULL(warpwalk_build(NULL, 0, NULL, NULL, options, &made), "rows");
  assert(made == NULL);
  IS_NULL(warpwalk_build(NULL, 0, &rows, NULL, NULL, &made), "options");
  IS_NULL(warpwalk_build(NULL, 0, &rows, NULL, options, NULL), "out");
  IS_NULL(warpwalk_load(NULL, options, &made), "path");
  IS_NULL(warpwalk_load("any", NULL, &made), "options");
  IS_NULL(warpwalk_copy_to(NULL, options, &made), "index");
  IS_NULL(warpwalk_save(NULL, "any"), "index");
  IS_NULL(warpwalk_save_changes(index, NULL), "path");
  IS_NULL(warpwalk_info(index, NULL), "out");
  IS_NULL(warpwalk_add(NULL, IDS(7), &rows, NULL), "index");
  IS_NULL(warpwalk_upsert(index, IDS(7), NULL, NULL), "rows");
  IS_NULL(warpwalk_add_from_device(NULL, IDS(7), &rows, NULL, NULL), "index");
  IS_NULL(warpwalk_upsert_from_device(index, IDS(7), NULL, NULL, NULL), "rows");
  IS_NULL(warpwalk_remove(NULL, IDS(7), NULL), "index");
  IS_NULL(warpwalk_compact(NULL), "index");
  IS_NULL(warpwalk_builder_expect_rows(NULL, 1), "builder");
  IS_NULL(warpwalk_builder_add(NULL, NULL, 0, &rows, NULL), "builder");
  IS_NULL(warpwalk_builder_add_from_device(NULL, NULL, 0, &rows, NULL, NULL), "builder");
  IS_NULL(warpwalk_builder_finish(NULL, &made), "builder");
  IS_NULL(warpwalk_pending_search_wait(NULL), "pending");
  IS_NULL(warpwalk_pending_search_poll(NULL, &(bool){false}), "pending");
  IS_NULL(warpwalk_doctor(NULL, &(WarpwalkDiagnosis*){NULL}), "device");

  warpwalk_attributes_free(NULL);
  warpwalk_builder_free(NULL);
  warpwalk_diagnosis_free(NULL);
  warpwalk_filter_free(NULL);
  warpwalk_index_free(NULL);
  warpwalk_options_free(NULL);
  warpwalk_pending_search_free(NULL);
  warpwalk_search_options_free(NULL);
}

static void wrong_options(WarpwalkOptions* options) {
  IS_NULL(warpwalk_options_set_seed(NULL, 1), "options");
  IS_NULL(warpwalk_options_set_device(options, NULL), "device");
  IS_NULL(warpwalk_options_set_progress(options, NULL, NULL), "report");
  REFUSED(warpwalk_options_set_device(options, "tpu"), "unknown device \"tpu\"");
  REFUSED(warpwalk_options_set_metric(options, "l3"), "unknown metric \"l3\"");
  REFUSED(warpwalk_options_set_metric(options, "\xff"), "`metric` is not UTF-8");
  REFUSED(warpwalk_options_set_element(options, 99), "`element` is 99");
}

static void wrong_rows_and_ids(const WarpwalkIndex* index) {
  float values[4] = {0};
  const uint32_t f32 = WARPWALK_ELEMENT_F32;
  const struct {
    WarpwalkRows rows;
    const char* words;
  } cases[] = {
      {{0}, "`element` is 0"},
      {{NULL, 4, 1, 1, f32}, "`values` is NULL"},
      {{(char*)values + 1, 4, 1, 1, f32}, "not aligned to 4"},
      {{values, 1, 1, 1, f32}, "`bytes` is 1"},
      {{values, sizeof(double), 1, 1, f32}, "`bytes` is 8"},
      // The product wraps round to 4.
      {{values, 4, SIZE_MAX / 4 + 2, 1, f32}, "`bytes` is 4"},
      {{values, SIZE_MAX, SIZE_MAX, 1, WARPWALK_ELEMENT_U8}, "`values` cannot have"},
      {{values, 0, 1, 0, f32}, "the dimension is 0"},
      {{values, 8, 1, 2, f32}, "dimension 2, but the index has 1"},
      {{values, 8, 2, 1, f32}, "2 rows"},
  };
  for (size_t at = 0; at < COUNT(cases); at++) {
    REFUSED(warpwalk_upsert(index, IDS(10), &cases[at].rows, NULL), cases[at].words);
  }
  WarpwalkRows rows = points(values, 1);
  IS_NULL(warpwalk_add(index, NULL, 1, &rows, NULL), "ids");
  REFUSED(warpwalk_remove(index, (uint64_t[]){10}, SIZE_MAX, NULL), "`ids` cannot have");
  REFUSED(warpwalk_get(index, IDS(10, 11), values, 1), "`value_count` is 1");
  IS_NULL(warpwalk_get(index, IDS(10), NULL, 1), "values");
}

static void wrong_attributes_and_filters(const WarpwalkIndex* index) {
  WarpwalkAttributes* attributes;
  OK(warpwalk_attributes_new(&attributes));
  const char* words[] = {"a", NULL};
  IS_NULL(warpwalk_attributes_add_integers(NULL, "time", NULL, 0), "attributes");
  IS_NULL(warpwalk_attributes_add_integers(attributes, NULL, NULL, 0), "name");
  IS_NULL(warpwalk_attributes_add_floats(attributes, "price", NULL, 1), "values");
  IS_NULL(warpwalk_attributes_add_strings(attributes, "city", words, 2), "values[1]");
  REFUSED(warpwalk_attributes_add_tags(attributes, "labels", words, 1, (size_t[]){2}, 1), "add up to 2");
  REFUSED(warpwalk_attributes_add_tags(attributes, "labels", words, 1, (size_t[]){SIZE_MAX, 2}, 2), "add up");
  OK(warpwalk_attributes_add_integers(attributes, "time", (int64_t[]){1, 2}, 2));
  WarpwalkRows rows = POINTS(7);
  REFUSED(warpwalk_upsert(index, IDS(10), &rows, attributes), "2 values for 1 rows");
  warpwalk_attributes_free(attributes);

  WarpwalkFilter* filter;
  IS_NULL(warpwalk_filter_allow(NULL, 1, &filter), "ids");
  IS_NULL(warpwalk_filter_compare_string("city", WARPWALK_COMPARISON_EQ, NULL, &filter), "value");
  REFUSED(warpwalk_filter_compare_integer("time", 0, 1, &filter), "`comparison` is 0");
  IS_NULL(warpwalk_filter_in_strings("city", words, 2, &filter), "values[1]");
  IS_NULL(warpwalk_filter_contains("labels", NULL, &filter), "tag");
  IS_NULL(warpwalk_filter_and(NULL, NULL, &filter), "left");
  IS_NULL(warpwalk_filter_not(NULL, &filter), "filter");
}

static void wrong_searches(const WarpwalkIndex* index) {
  uint64_t id = 99;
  float distance;
  uint32_t count;
  WarpwalkRows query = POINTS(0);
  WarpwalkNeighbors right = {&id, &distance, &count, 1, 1};
  WarpwalkSearchOptions* options;
  OK(warpwalk_search_options_new(1, &options));
  IS_NULL(warpwalk_search(NULL, &query, options, &right), "index");
  IS_NULL(warpwalk_search(index, NULL, options, &right), "queries");
  IS_NULL(warpwalk_search(index, &query, NULL, &right), "options");
  IS_NULL(warpwalk_search(index, &query, options, NULL), "neighbors");
  const struct {
    WarpwalkNeighbors neighbors;
    const char* words;
  } cases[] = {
      {{NULL, &distance, &count, 1, 1}, "`ids` is NULL"},
      {{&id, NULL, &count, 1, 1}, "`distances` is NULL"},
      {{&id, &distance, NULL, 1, 1}, "`counts` is NULL"},
      {{&id, &distance, &count, 0, 1}, "is for 0 queries"},
      {{&id, &distance, &count, 1, 2}, "with k = 2"},
  };
  for (size_t at = 0; at < COUNT(cases); at++) {
    REFUSED(warpwalk_search(index, &query, options, &cases[at].neighbors), cases[at].words);
  }
  WarpwalkPendingSearch* pending;
  REFUSED(warpwalk_search_on_stream(index, &query, options, &cases[4].neighbors, NULL, &pending), "k = 2");
  // The CPU takes no stream, and a GPU takes no pageable memory.
  REFUSED(warpwalk_search_on_stream(index, &query, options, &right, NULL, &pending), "");

  // A filter that failed to be made must not pass for none.
  IS_NULL(warpwalk_search_options_set_filter(options, NULL), "filter");
  IS_NULL(warpwalk_search_options_set_filter_each(options, (const WarpwalkFilter*[]){NULL}, 1), "filters[0]");
  OK(warpwalk_search_options_set_recall(options, 2));
  REFUSED(warpwalk_search(index, &query, options, &right), "recall is 2");
  OK(warpwalk_search_options_set_effort(options, 1));
  REFUSED(warpwalk_search(index, &query, options, &right), "a recall or an effort");
  warpwalk_search_options_free(options);
  assert(id == 99);
}

void test_arguments(void) {
  WarpwalkIndex* index = new_index();
  WarpwalkOptions* options = new_options();
  null_handles(index, options);
  wrong_options(options);
  wrong_rows_and_ids(index);
  wrong_attributes_and_filters(index);
  wrong_searches(index);
  WarpwalkInfo info;
  OK(warpwalk_info(index, &info));
  assert(info.count == 4 && info.removed == 0);
  warpwalk_options_free(options);
  warpwalk_index_free(index);
}

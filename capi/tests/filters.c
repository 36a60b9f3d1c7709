// Each way to make a filter selects the rows that it names, of those in new_index.
#include "support.h"

// Makes `filter` by a call that ends with it, and checks the last digits of the ids that it allows.
#define ALLOWS(digits, make, ...)          \
  do {                                     \
    WarpwalkFilter* filter;                \
    OK(make(__VA_ARGS__, &filter));        \
    assert(allows(index, filter, digits)); \
  } while (0)

static bool allows(const WarpwalkIndex* index, WarpwalkFilter* filter, const char* digits) {
  WarpwalkSearchOptions* options;
  OK(warpwalk_search_options_new(4, &options));
  OK(warpwalk_search_options_set_filter(options, filter));
  warpwalk_filter_free(filter);
  uint64_t ids[4];
  uint32_t count;
  WarpwalkRows query = POINTS(0);
  OK(warpwalk_search(index, &query, options, &(WarpwalkNeighbors){ids, (float[4]){0}, &count, 1, 4}));
  warpwalk_search_options_free(options);
  char found[5] = "";
  for (uint32_t hit = 0; hit < count; hit++) found[hit] = '0' + ids[hit] % 10;
  return strcmp(found, digits) == 0;
}

void test_filters(void) {
  WarpwalkIndex* index = new_index();
  ALLOWS("13", warpwalk_filter_allow, IDS(13, 11, 99));
  ALLOWS("", warpwalk_filter_allow, NULL, 0);
  ALLOWS("02", warpwalk_filter_deny, IDS(13, 11));
  ALLOWS("1", warpwalk_filter_compare_integer, "time", WARPWALK_COMPARISON_EQ, 0);
  ALLOWS("023", warpwalk_filter_compare_integer, "time", WARPWALK_COMPARISON_NE, 0);
  ALLOWS("0", warpwalk_filter_compare_integer, "time", WARPWALK_COMPARISON_LT, 0);
  ALLOWS("01", warpwalk_filter_compare_integer, "time", WARPWALK_COMPARISON_LE, 0);
  ALLOWS("23", warpwalk_filter_compare_float, "price", WARPWALK_COMPARISON_GT, 1.5);
  ALLOWS("123", warpwalk_filter_compare_float, "price", WARPWALK_COMPARISON_GE, 1.5);
  ALLOWS("02", warpwalk_filter_compare_string, "city", WARPWALK_COMPARISON_EQ, "Oslo");
  ALLOWS("03", warpwalk_filter_in_integers, "time", (int64_t[]){INT64_MAX, -5}, 2);
  ALLOWS("2", warpwalk_filter_in_floats, "price", (double[]){2.5, 9}, 2);
  ALLOWS("13", warpwalk_filter_in_strings, "city", (const char*[]){"Köln", ""}, 2);

  WarpwalkFilter *new, *sale;
  OK(warpwalk_filter_contains("labels", "new", &new));
  OK(warpwalk_filter_contains("labels", "sale", &sale));
  ALLOWS("2", warpwalk_filter_and, new, sale);
  ALLOWS("023", warpwalk_filter_or, new, sale);
  ALLOWS("13", warpwalk_filter_not, new);

  WarpwalkSearchOptions* options;
  OK(warpwalk_search_options_new(1, &options));
  OK(warpwalk_search_options_set_filter_each(options, (const WarpwalkFilter*[]){new, sale}, 2));
  uint64_t ids[2];
  WarpwalkRows queries = POINTS(0, 0);
  OK(warpwalk_search(index, &queries, options,
                     &(WarpwalkNeighbors){ids, (float[2]){0}, (uint32_t[2]){0}, 2, 1}));
  assert(ids[0] == 10 && ids[1] == 12);
  warpwalk_search_options_free(options);
  warpwalk_filter_free(sale);
  warpwalk_filter_free(new);
  warpwalk_index_free(index);
}

// The library's errors keep their kind and advice.
#include <unistd.h>

#include "support.h"

static bool read_flag(void* context) { return *(bool*)context; }

void test_errors(void) {
  const char* path = "errors.warpwalk";
  WarpwalkOptions* options = new_options();
  WarpwalkIndex *index = new_index(), *other;
  WarpwalkRows row = POINTS(1);
  FAILS(warpwalk_load("missing.warpwalk", options, &other), IO, FIX_CALL, "missing.warpwalk");

  OK(warpwalk_save(index, path));
  OK(warpwalk_load(path, options, &other));
  OK(warpwalk_remove(other, IDS(10), NULL));
  OK(warpwalk_save_changes(other, path));
  FAILS(warpwalk_save_changes(index, path), CONFLICT, FIX_CALL, path);
  warpwalk_index_free(other);

  bool stop = true;
  OK(warpwalk_options_set_cancel_when(options, read_flag, &stop));
  FAILS(warpwalk_build(NULL, 0, &row, NULL, options, &other), CANCELLED, RETRY, "build");
  FAILS(warpwalk_load(path, options, &other), CANCELLED, RETRY, "load");
  stop = false;

  assert(truncate(path, 100) == 0);
  FAILS(warpwalk_load(path, options, &other), CORRUPT, FIX_CALL, path);
  assert(remove(path) == 0);

  OK(warpwalk_options_set_rows_on_disk(options, true));
  OK(warpwalk_options_set_temp_dir(options, "no-such-folder"));
  FAILS(warpwalk_build(NULL, 0, &row, NULL, options, &other), IO, FIX_CALL, "no-such-folder");
  OK(warpwalk_options_set_rows_on_host(options, true));
  REFUSED(warpwalk_build(NULL, 0, &row, NULL, options, &other), "not both");

  OK(warpwalk_options_set_device(options, "cuda:999"));
  FAILS(warpwalk_copy_to(index, options, &other), NO_DEVICE, FIX_CALL, "");
  warpwalk_index_free(index);
  warpwalk_options_free(options);
}

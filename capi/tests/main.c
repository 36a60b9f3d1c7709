// Usage: tests [DEVICE], where that is cpu, the default, or cuda:N. It writes files in the current folder.
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static const char* device = "cpu";

WarpwalkOptions* new_options(void) {
  WarpwalkOptions* options;
  OK(warpwalk_options_new(&options));
  OK(warpwalk_options_set_device(options, device));
  return options;
}

WarpwalkIndex* new_index(void) {
  WarpwalkAttributes* attributes;
  OK(warpwalk_attributes_new(&attributes));
  OK(warpwalk_attributes_add_integers(attributes, "time", (int64_t[]){-5, 0, 5, INT64_MAX}, 4));
  OK(warpwalk_attributes_add_floats(attributes, "price", (double[]){0.5, 1.5, 2.5, 3.5}, 4));
  OK(warpwalk_attributes_add_strings(attributes, "city", (const char*[]){"Oslo", "Köln", "Oslo", ""}, 4));
  OK(warpwalk_attributes_add_tags(attributes, "labels", (const char*[]){"new", "new", "sale", "sale"}, 4,
                                  (size_t[]){1, 0, 2, 1}, 4));
  WarpwalkOptions* options = new_options();
  WarpwalkRows rows = POINTS(0, 1, 2, 3);
  WarpwalkIndex* index;
  OK(warpwalk_build(IDS(10, 11, 12, 13), &rows, attributes, options, &index));
  warpwalk_options_free(options);
  warpwalk_attributes_free(attributes);
  return index;
}

size_t count_of(const WarpwalkIndex* index) {
  WarpwalkInfo info;
  OK(warpwalk_info(index, &info));
  return info.count;
}

// rayon panics if it cannot start its threads, and none can have so large a stack. That spoils the process.
static void a_panic_is_an_error(void) {
  pid_t child = fork();
  if (child == 0) {
    setenv("RUST_MIN_STACK", "1000000000000000", 1);
    assert(freopen("/dev/null", "w", stderr));
    WarpwalkDiagnosis* diagnosis;
    FAILS(warpwalk_doctor("cpu", &diagnosis), INTERNAL, FIX_CALL, "thread pool");
    _exit(diagnosis != NULL);
  }
  int status;
  assert(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char** argv) {
  if (argc > 1) device = argv[1];
  a_panic_is_an_error();
  test_arguments();
  test_calls();
  test_errors();
  test_filters();
  int ordinal;
  bool is_gpu = sscanf(device, "cuda:%d", &ordinal) == 1;
  assert(is_gpu || strcmp(device, "cpu") == 0);
  if (is_gpu) test_gpu(ordinal);
  printf("the C tests passed on %s\n", device);
}

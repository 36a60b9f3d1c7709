// What the C tests share. AddressSanitizer adds its own checks: no overrun, and no leak on any path.
#pragma once

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpwalk.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define IDS(...) (const uint64_t[]){__VA_ARGS__}, COUNT(((const uint64_t[]){__VA_ARGS__}))
// Rows of one f32 each.
#define POINTS(...) points((const float[]){__VA_ARGS__}, COUNT(((const float[]){__VA_ARGS__})))

#define FAILS(call, kind, advice, words) \
  expect(call, WARPWALK_KIND_##kind, WARPWALK_ADVICE_##advice, words, __FILE__, __LINE__)
#define OK(call) FAILS(call, NONE, NONE, "")
#define REFUSED(call, words) FAILS(call, INVALID_INPUT, FIX_CALL, words)

static inline void expect(WarpwalkError* error, WarpwalkKind kind, WarpwalkAdvice advice, const char* words,
                          const char* file, int line) {
  const char* message = warpwalk_error_message(error);
  if (warpwalk_error_kind(error) != kind || warpwalk_error_advice(error) != advice ||
      !strstr(message, words)) {
    fprintf(stderr, "%s:%d: got kind %u, advice %u, \"%s\"\n", file, line, warpwalk_error_kind(error),
            warpwalk_error_advice(error), message);
    abort();
  }
  warpwalk_error_free(error);
}

static inline WarpwalkRows points(const float* values, size_t count) {
  return (WarpwalkRows){values, count * sizeof *values, count, 1, WARPWALK_ELEMENT_F32};
}

// Options for the device under test.
WarpwalkOptions* new_options(void);
// The rows 0, 1, 2 and 3 under the ids 10 to 13, with an attribute of each type.
WarpwalkIndex* new_index(void);
size_t count_of(const WarpwalkIndex* index);

void test_arguments(void);
void test_calls(void);
void test_errors(void);
void test_filters(void);
void test_gpu(int ordinal);

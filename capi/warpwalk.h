// warpwalk: GPU nearest-neighbour search.
//
// Errors    A call that can fail returns NULL, or an error that you free with warpwalk_error_free.
// Handles   A call that makes one stores it in its last argument, or NULL if it fails. Free each once, after
//           its last use. Freeing NULL does nothing.
// Pointers  NULL is an error, unless the array is empty or the call says otherwise. An array must be as long
//           as you say. Strings end with a NUL, and all but paths are UTF-8. Unless a call says otherwise,
//           you may free its arguments when it returns.
// Threads   Any number may use a handle at once, through calls that take it as const.

#ifndef WARPWALK_H
#define WARPWALK_H

// cbindgen writes this file from the Rust source. To change it, change that.
#define WARPWALK_MAJOR 0
#define WARPWALK_MINOR 1
#define WARPWALK_PATCH 0


#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The state of a device.
enum WarpwalkStatus
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // It built a small index, and searched it correctly.
  WARPWALK_STATUS_WORKING,
  // The host exposes no such GPU, or CUDA_VISIBLE_DEVICES hides it.
  WARPWALK_STATUS_ABSENT,
  // The driver is missing, a stub, too old, or at odds with itself or the GPU.
  WARPWALK_STATUS_MISMATCHED,
  // The GPU is busy, full, not ready or faulty, or this process cannot use it.
  WARPWALK_STATUS_UNAVAILABLE,
};
#ifndef __cplusplus
typedef uint32_t WarpwalkStatus;
#endif // __cplusplus

// What went wrong, broadly. Later versions may add kinds.
enum WarpwalkKind
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // There is no error.
  WARPWALK_KIND_NONE = 0,
  // An argument or a row is wrong, or past a limit.
  WARPWALK_KIND_INVALID_INPUT,
  // A file is not a whole, unaltered index.
  WARPWALK_KIND_CORRUPT,
  // The operating system refused a read or a write.
  WARPWALK_KIND_IO,
  // A GPU was asked for, and the host shows none.
  WARPWALK_KIND_NO_DEVICE,
  // A GPU is present, but its driver is missing, too old or at odds with the GPU.
  WARPWALK_KIND_DRIVER_MISMATCH,
  // A GPU is present, but cannot be used now.
  WARPWALK_KIND_DEVICE_UNAVAILABLE,
  // The GPU or the host has no room.
  WARPWALK_KIND_OUT_OF_MEMORY,
  // The GPU has faulted, and stays unusable until the process restarts.
  WARPWALK_KIND_DEVICE_LOST,
  // The call cannot be made while a CUDA graph is being captured.
  WARPWALK_KIND_CAPTURE,
  // This process was forked after CUDA started.
  WARPWALK_KIND_FORKED,
  // The driver refused a call, and the GPU is still usable.
  WARPWALK_KIND_DRIVER,
  // The caller asked for a build or a load to stop.
  WARPWALK_KIND_CANCELLED,
  // Too many searches are waiting.
  WARPWALK_KIND_BUSY,
  // The file has changed since this index loaded or saved it.
  WARPWALK_KIND_CONFLICT,
  // A failure that warpwalk does not foresee: a Rust panic.
  WARPWALK_KIND_INTERNAL,
};
#ifndef __cplusplus
typedef uint32_t WarpwalkKind;
#endif // __cplusplus

// What to do about an error.
enum WarpwalkAdvice
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // There is no error.
  WARPWALK_ADVICE_NONE = 0,
  // The same call may succeed later.
  WARPWALK_ADVICE_RETRY,
  // The same call will fail again: change it, or what it reads.
  WARPWALK_ADVICE_FIX_CALL,
  // This process cannot use the device again.
  WARPWALK_ADVICE_RETIRE_DEVICE,
};
#ifndef __cplusplus
typedef uint32_t WarpwalkAdvice;
#endif // __cplusplus

// The type of the values in a row.
enum WarpwalkElement
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  WARPWALK_ELEMENT_F32 = 1,
  // IEEE half precision.
  WARPWALK_ELEMENT_F16,
  WARPWALK_ELEMENT_I8,
  WARPWALK_ELEMENT_U8,
  // The high half of a float.
  WARPWALK_ELEMENT_BF16,
};
#ifndef __cplusplus
typedef uint32_t WarpwalkElement;
#endif // __cplusplus

// How a row's attribute, on the left, is compared with a value.
enum WarpwalkComparison
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  WARPWALK_COMPARISON_EQ = 1,
  WARPWALK_COMPARISON_NE,
  WARPWALK_COMPARISON_LT,
  WARPWALK_COMPARISON_LE,
  WARPWALK_COMPARISON_GT,
  WARPWALK_COMPARISON_GE,
};
#ifndef __cplusplus
typedef uint32_t WarpwalkComparison;
#endif // __cplusplus

// Named columns, each with a value for every row of one batch.
typedef struct WarpwalkAttributes WarpwalkAttributes;

// Takes the rows of an index a batch at a time. A batch that is refused changes nothing.
typedef struct WarpwalkBuilder WarpwalkBuilder;

// A failure, with its cause and what to do about it.
typedef struct WarpwalkError WarpwalkError;

// The rows that a search may return. It works with any index, and a search fails if that lacks an attribute that
// it names. One that is kept is sent to a GPU only once.
typedef struct WarpwalkFilter WarpwalkFilter;

// A nearest-neighbour index. Any number of threads may search and write it at once.
typedef struct WarpwalkIndex WarpwalkIndex;

// How to build an index, and where it lives. A load ignores the metric, seed, element and memory budget.
typedef struct WarpwalkOptions WarpwalkOptions;

// A search that has been queued on a stream.
typedef struct WarpwalkPendingSearch WarpwalkPendingSearch;

// What a search should find, and how hard it should try. It is the search that checks their ranges.
typedef struct WarpwalkSearchOptions WarpwalkSearchOptions;

// Rows, one after another in memory.
typedef struct {
  const void *values;
  // The size of `values`, which must be just what the other fields make it.
  size_t bytes;
  // The number of rows.
  size_t count;
  // The number of values in a row.
  size_t dim;
  // A WarpwalkElement.
  uint32_t element;
} WarpwalkRows;

// What warpwalk_doctor found. Only read it. It owns all that it points to, and a string that is unknown or does
// not apply is "".
typedef struct {
  WarpwalkStatus status;
  // What was examined: "cpu" or "cuda:N".
  const char *device;
  // What is wrong.
  const char *cause;
  // What a person can do about it.
  const char *remedy;
  // The failure itself, or NULL.
  const WarpwalkError *error;
  // The GPU's name.
  const char *gpu;
  // The version of the CUDA driver API, such as "13.0".
  const char *cuda;
  // The release of the kernel driver.
  const char *kernel_driver;
  // The release of the user-space driver.
  const char *user_driver;
  // The version of warpwalk.
  const char *version;
} WarpwalkDiagnosis;

// What an index holds, and where.
typedef struct {
  // The number of rows.
  size_t count;
  // The number of slots that hold a removed row.
  size_t removed;
  // The number of values in a row.
  size_t dim;
  // The type in which rows are stored.
  WarpwalkElement element;
  // As warpwalk_options_set_metric takes it.
  char metric[16];
  // "cpu" or "cuda:N".
  char device[16];
} WarpwalkInfo;

// Where a search writes its answers. A query's hits fill the first `counts[query]` of its `k` places, nearest
// first. The rest get UINT64_MAX and infinity.
typedef struct {
  // `queries` times `k` of them.
  uint64_t *ids;
  // `queries` times `k` of them.
  float *distances;
  // `queries` of them.
  uint32_t *counts;
  // It must be the number of the search's queries.
  size_t queries;
  // It must be the `k` of the search's options.
  size_t k;
} WarpwalkNeighbors;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes attributes with no columns.
WarpwalkError *warpwalk_attributes_new(WarpwalkAttributes **out);

// Adds a column of integers.
WarpwalkError *warpwalk_attributes_add_integers(WarpwalkAttributes *attributes,
                                                const char *name,
                                                const int64_t *values,
                                                size_t count);

// Adds a column of floats, none of them NaN.
WarpwalkError *warpwalk_attributes_add_floats(WarpwalkAttributes *attributes,
                                              const char *name,
                                              const double *values,
                                              size_t count);

// Adds a column of strings.
WarpwalkError *warpwalk_attributes_add_strings(WarpwalkAttributes *attributes,
                                               const char *name,
                                               const char *const *values,
                                               size_t count);

// Adds a column with a set of strings for each of `count` rows. Each row takes the next `sizes[row]` of `tags`.
WarpwalkError *warpwalk_attributes_add_tags(WarpwalkAttributes *attributes,
                                            const char *name,
                                            const char *const *tags,
                                            size_t tag_count,
                                            const size_t *sizes,
                                            size_t count);

void warpwalk_attributes_free(WarpwalkAttributes *attributes);

// Indexes `rows` under `ids`: one for each, and no two alike. With NULL and 0 for those, a row's id is its
// number, from 0. `attributes` may be NULL.
WarpwalkError *warpwalk_build(const uint64_t *ids,
                              size_t id_count,
                              const WarpwalkRows *rows,
                              const WarpwalkAttributes *attributes,
                              const WarpwalkOptions *options,
                              WarpwalkIndex **out);

// Opens the device that `options` name.
WarpwalkError *warpwalk_builder_new(const WarpwalkOptions *options, WarpwalkBuilder **out);

// Says how many rows there will be in all, so that an index that cannot fit is refused at the first batch.
WarpwalkError *warpwalk_builder_expect_rows(WarpwalkBuilder *builder, size_t count);

// Adds a batch, given as to warpwalk_build. Either all batches have ids, or none does.
WarpwalkError *warpwalk_builder_add(WarpwalkBuilder *builder,
                                    const uint64_t *ids,
                                    size_t id_count,
                                    const WarpwalkRows *rows,
                                    const WarpwalkAttributes *attributes);

// As warpwalk_builder_add, for rows on the builder's GPU.
//
// They are read after what is queued on `stream`, a CUstream or cudaStream_t. The ids are on the host.
WarpwalkError *warpwalk_builder_add_from_device(WarpwalkBuilder *builder,
                                                const uint64_t *ids,
                                                size_t id_count,
                                                const WarpwalkRows *rows,
                                                const WarpwalkAttributes *attributes,
                                                void *stream);

// Builds the index. Whether that succeeds or fails, the builder can then only be freed.
WarpwalkError *warpwalk_builder_finish(WarpwalkBuilder *builder, WarpwalkIndex **out);

void warpwalk_builder_free(WarpwalkBuilder *builder);

// Examines `device` by building a small index on it and checking its answers. "auto" means the first GPU.
// A device that does not work is a diagnosis, not an error.
WarpwalkError *warpwalk_doctor(const char *device, WarpwalkDiagnosis **out);

void warpwalk_diagnosis_free(WarpwalkDiagnosis *diagnosis);

// What went wrong. NULL gives WARPWALK_KIND_NONE.
WarpwalkKind warpwalk_error_kind(const WarpwalkError *error);

// What to do about it. NULL gives WARPWALK_ADVICE_NONE.
WarpwalkAdvice warpwalk_error_advice(const WarpwalkError *error);

// The cause in words, valid until the error is freed. NULL gives "".
const char *warpwalk_error_message(const WarpwalkError *error);

// The CUresult, if the CUDA driver reported the failure, and otherwise 0.
uint32_t warpwalk_error_driver_code(const WarpwalkError *error);

void warpwalk_error_free(WarpwalkError *error);

// Opens a saved index, on any back end. A cut or altered file is an error.
WarpwalkError *warpwalk_load(const char *path, const WarpwalkOptions *options, WarpwalkIndex **out);

// Writes the index to `path`, atomically: after a failure or a crash, the old file is whole.
WarpwalkError *warpwalk_save(const WarpwalkIndex *index, const char *path);

// Makes the writes since this index loaded or saved `path` durable there, at the cost of those writes.
//
// If anything else has changed the file since, it fails with WARPWALK_KIND_CONFLICT and changes nothing.
WarpwalkError *warpwalk_save_changes(const WarpwalkIndex *index, const char *path);

// The rows with these ids. With none, a search has no hits.
WarpwalkError *warpwalk_filter_allow(const uint64_t *ids, size_t id_count, WarpwalkFilter **out);

// The rows with other ids.
WarpwalkError *warpwalk_filter_deny(const uint64_t *ids, size_t id_count, WarpwalkFilter **out);

// The rows whose number `name` stands to `value` as `comparison`, a WarpwalkComparison, says.
WarpwalkError *warpwalk_filter_compare_integer(const char *name,
                                               uint32_t comparison,
                                               int64_t value,
                                               WarpwalkFilter **out);

// The same for a float. Integers and floats compare with each other.
WarpwalkError *warpwalk_filter_compare_float(const char *name,
                                             uint32_t comparison,
                                             double value,
                                             WarpwalkFilter **out);

// The same for a string, by WARPWALK_COMPARISON_EQ or WARPWALK_COMPARISON_NE.
WarpwalkError *warpwalk_filter_compare_string(const char *name,
                                              uint32_t comparison,
                                              const char *value,
                                              WarpwalkFilter **out);

// The rows whose number `name` is one of `values`.
WarpwalkError *warpwalk_filter_in_integers(const char *name,
                                           const int64_t *values,
                                           size_t count,
                                           WarpwalkFilter **out);

// The same for floats.
WarpwalkError *warpwalk_filter_in_floats(const char *name,
                                         const double *values,
                                         size_t count,
                                         WarpwalkFilter **out);

// The same for strings.
WarpwalkError *warpwalk_filter_in_strings(const char *name,
                                          const char *const *values,
                                          size_t count,
                                          WarpwalkFilter **out);

// The rows that have `tag` among their tags `name`.
WarpwalkError *warpwalk_filter_contains(const char *name, const char *tag, WarpwalkFilter **out);

// The rows that both allow. As with the next two, the result is a new filter, and you still free its parts.
WarpwalkError *warpwalk_filter_and(const WarpwalkFilter *left,
                                   const WarpwalkFilter *right,
                                   WarpwalkFilter **out);

// The rows that either allows.
WarpwalkError *warpwalk_filter_or(const WarpwalkFilter *left,
                                  const WarpwalkFilter *right,
                                  WarpwalkFilter **out);

// The rows that `filter` does not allow.
WarpwalkError *warpwalk_filter_not(const WarpwalkFilter *filter, WarpwalkFilter **out);

void warpwalk_filter_free(WarpwalkFilter *filter);

WarpwalkError *warpwalk_info(const WarpwalkIndex *index, WarpwalkInfo *out);

// Reads the stored row of each id into `values`, which has `id_count` times `dim` floats. An id that the index
// lacks gets NaN, which no row holds.
WarpwalkError *warpwalk_get(const WarpwalkIndex *index,
                            const uint64_t *ids,
                            size_t id_count,
                            float *values,
                            size_t value_count);

// Makes a separate index with the same rows and graph, where `options` say.
WarpwalkError *warpwalk_copy_to(const WarpwalkIndex *index,
                                const WarpwalkOptions *options,
                                WarpwalkIndex **out);

// It waits for the index's searches that are still queued on streams.
void warpwalk_index_free(WarpwalkIndex *index);

// Makes options with the metric "l2" and the device "auto".
WarpwalkError *warpwalk_options_new(WarpwalkOptions **out);

// "auto", "cpu", "cuda" or "cuda:N". "auto" is the first GPU, or the CPU on a host that has none.
WarpwalkError *warpwalk_options_set_device(WarpwalkOptions *options, const char *device);

// A metric by its name: "l2", "cosine", "ip" or "hamming". Smaller is nearer under every one.
WarpwalkError *warpwalk_options_set_metric(WarpwalkOptions *options, const char *metric);

// Seeds the build's random choices. The default is 0.
WarpwalkError *warpwalk_options_set_seed(WarpwalkOptions *options, uint64_t seed);

// The WarpwalkElement in which rows are stored, if not their own.
WarpwalkError *warpwalk_options_set_element(WarpwalkOptions *options, uint32_t element);

// The most GPU memory that a build may hold at once. The default is what is free.
WarpwalkError *warpwalk_options_set_memory_budget(WarpwalkOptions *options, size_t bytes);

// Keeps a GPU index in host memory too, so that it can be saved or copied after a fault of the device.
WarpwalkError *warpwalk_options_set_keep_host_copy(WarpwalkOptions *options, bool keep);

// Keeps the full rows of a GPU index in page-locked host memory.
WarpwalkError *warpwalk_options_set_rows_on_host(WarpwalkOptions *options, bool on_host);

// Leaves the full rows in a file. Such an index takes no search on a stream.
WarpwalkError *warpwalk_options_set_rows_on_disk(WarpwalkOptions *options, bool on_disk);

// Where rows on disk are kept while they are in no index file. The default is $TMPDIR, or /tmp.
WarpwalkError *warpwalk_options_set_temp_dir(WarpwalkOptions *options, const char *folder);

// Calls `report` now and then with the share of a build or a load that is done, from 0 to 1.
//
// Any threads may call it at once, and it must return: no exception or longjmp may leave it. `context` may be
// NULL, and must outlive each call and builder that these options are given to.
WarpwalkError *warpwalk_options_set_progress(WarpwalkOptions *options,
                                             void (*report)(void *context, float share),
                                             void *context);

// Calls `stop` now and then, and ends a build or a load with WARPWALK_KIND_CANCELLED once it returns true.
// The rules of warpwalk_options_set_progress apply.
WarpwalkError *warpwalk_options_set_cancel_when(WarpwalkOptions *options,
                                                bool (*stop)(void *context),
                                                void *context);

void warpwalk_options_free(WarpwalkOptions *options);

// Finds the nearest rows to each of `queries`, which may have any element type. All arrays are in host memory.
// A search that fails writes nothing.
WarpwalkError *warpwalk_search(const WarpwalkIndex *index,
                               const WarpwalkRows *queries,
                               const WarpwalkSearchOptions *options,
                               const WarpwalkNeighbors *neighbors);

// Makes options that find the `k` nearest rows.
WarpwalkError *warpwalk_search_options_new(size_t k, WarpwalkSearchOptions **out);

// The share of the true neighbours to find: from 0.5 to 1, where 1 is an exact search. The default is 0.95,
// unless the index was tuned.
WarpwalkError *warpwalk_search_options_set_recall(WarpwalkSearchOptions *options, double recall);

// In place of a recall: the same work for every query. It is above 0, and 1 suits easy data.
WarpwalkError *warpwalk_search_options_set_effort(WarpwalkSearchOptions *options, float effort);

// Returns only rows that `filter` allows, in place of any filter given before.
WarpwalkError *warpwalk_search_options_set_filter(WarpwalkSearchOptions *options,
                                                  const WarpwalkFilter *filter);

// Gives each query its own filter, in place of any given before.
WarpwalkError *warpwalk_search_options_set_filter_each(WarpwalkSearchOptions *options,
                                                       const WarpwalkFilter *const *filters,
                                                       size_t count);

void warpwalk_search_options_free(WarpwalkSearchOptions *options);

// Queues a search on `stream`, and returns without waiting for it. That is a CUstream or cudaStream_t of the
// primary context of the index's GPU, or NULL for its default stream.
//
// The queries' values and the three arrays of `neighbors` are in device, pool or pinned memory; any other is
// refused. Until the search ends, keep them allocated, and neither write the queries nor touch the answers.
WarpwalkError *warpwalk_search_on_stream(const WarpwalkIndex *index,
                                         const WarpwalkRows *queries,
                                         const WarpwalkSearchOptions *options,
                                         const WarpwalkNeighbors *neighbors,
                                         void *stream,
                                         WarpwalkPendingSearch **out);

// Waits until the answers are written. A query with NaN or infinity is an error that names it: that query has
// no hits, and the others are answered.
WarpwalkError *warpwalk_pending_search_wait(const WarpwalkPendingSearch *pending);

// Says whether the answers are written. It never waits, and fails as warpwalk_pending_search_wait does.
WarpwalkError *warpwalk_pending_search_poll(const WarpwalkPendingSearch *pending, bool *done);

// It neither waits for the search nor cancels it.
void warpwalk_pending_search_free(WarpwalkPendingSearch *pending);

// Adds `rows` under new `ids`. They need every attribute that the index has; for none, give NULL.
//
// Like every write it is all or nothing, and each search that starts after it returns sees it.
WarpwalkError *warpwalk_add(const WarpwalkIndex *index,
                            const uint64_t *ids,
                            size_t id_count,
                            const WarpwalkRows *rows,
                            const WarpwalkAttributes *attributes);

// As warpwalk_add, but a row takes the place of any that has its id, and keeps the attributes that are left out.
WarpwalkError *warpwalk_upsert(const WarpwalkIndex *index,
                               const uint64_t *ids,
                               size_t id_count,
                               const WarpwalkRows *rows,
                               const WarpwalkAttributes *attributes);

// As warpwalk_add, for rows on the index's GPU.
//
// They are read after what is queued on `stream`, a CUstream or cudaStream_t. The ids are on the host.
WarpwalkError *warpwalk_add_from_device(const WarpwalkIndex *index,
                                        const uint64_t *ids,
                                        size_t id_count,
                                        const WarpwalkRows *rows,
                                        const WarpwalkAttributes *attributes,
                                        void *stream);

// As warpwalk_upsert, for rows on the index's GPU.
//
// They are read after what is queued on `stream`, a CUstream or cudaStream_t. The ids are on the host.
WarpwalkError *warpwalk_upsert_from_device(const WarpwalkIndex *index,
                                           const uint64_t *ids,
                                           size_t id_count,
                                           const WarpwalkRows *rows,
                                           const WarpwalkAttributes *attributes,
                                           void *stream);

// Removes the rows with these ids, and ignores other ids. `removed`, which may be NULL, gets how many there were.
WarpwalkError *warpwalk_remove(const WarpwalkIndex *index,
                               const uint64_t *ids,
                               size_t id_count,
                               size_t *removed);

// Rebuilds the index from its live rows, which erases the removed ones. No index needs it to stay fast.
WarpwalkError *warpwalk_compact(const WarpwalkIndex *index);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WARPWALK_H */

/* The C API: one allocator for each GPU of the process. docs/api.md is its guide.
 * Every function is thread-safe. After any error but CAULK_INTERNAL_ERROR the allocator is intact.
 */
#ifndef CAULK_CAULK_H
#define CAULK_CAULK_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C. */
#include <stddef.h>
#include <stdint.h>

#include "caulk/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* cudaStream_t and CUstream are this type. */
typedef struct CUstream_st* caulk_stream;
typedef uint64_t caulk_pool;

typedef enum caulk_status {
  CAULK_OK = 0,
  CAULK_OUT_OF_MEMORY = 1,
  CAULK_INVALID_ARGUMENT = 2,
  CAULK_INVALID_POINTER = 3,
  CAULK_INVALID_OPTION = 4,
  CAULK_DRIVER_ERROR = 5,
  CAULK_IO_ERROR = 6,
  CAULK_INTERNAL_ERROR = 7
} caulk_status;

/* As caulk::PoolKind. */
typedef enum caulk_pool_kind {
  CAULK_POOL_PRIVATE = 0,
  CAULK_POOL_GRAPH = 1,
  CAULK_POOL_REGISTERED = 2,
  CAULK_POOL_STICKY = 3,
  CAULK_POOL_UNSPLIT = 4
} caulk_pool_kind;

/* As caulk::BackingKind. */
typedef enum caulk_backing { CAULK_BACKING_SEGMENTS = 0, CAULK_BACKING_PAGES = 1 } caulk_backing;

typedef struct caulk_gauge {
  size_t current;
  size_t peak;
} caulk_gauge;

/* As caulk::Stats. */
typedef struct caulk_stats {
  caulk_gauge requested;
  caulk_gauge allocated;
  caulk_gauge pending;
  caulk_gauge reserved;
  caulk_gauge split_idle;
  caulk_gauge overflow;
  caulk_gauge host_reserved;
  uint64_t allocations;
  uint64_t frees;
  uint64_t retries;
  uint64_t overflows;
  uint64_t failures;
} caulk_stats;

/* As caulk::Use. */
typedef enum caulk_use { CAULK_USE_IDLE = 0, CAULK_USE_LIVE = 1, CAULK_USE_PENDING = 2 } caulk_use;

/* As caulk::BlockView. */
typedef struct caulk_block {
  void* start;
  size_t size;
  size_t requested;
  caulk_use use;
} caulk_block;

/* As caulk::Region. */
typedef struct caulk_region {
  void* start;
  size_t size;
  caulk_stream stream;
  caulk_pool pool;
  int is_small;
  int is_pages;
} caulk_region;

/* Receives each block in address order. It runs under the allocator's lock, and must not call it.
 */
typedef void (*caulk_inspector)(const caulk_region* region, const caulk_block* block,
                                void* context);

/* As caulk::SegmentSource. `context` must stay valid until the last segment has been freed. */
typedef struct caulk_segment_source {
  void* (*allocate)(size_t size, caulk_stream stream, void* context);
  void (*free)(void* pointer, size_t size, caulk_stream stream, void* context);
  void* context;
} caulk_segment_source;

/* The message of the calling thread's latest error, valid until its next; "" if it had none. */
CAULK_API const char* caulk_last_error(void);

/* Sets options ("key=value,...") in place of CAULK_CONF. Call it before the first allocation. */
CAULK_API caulk_status caulk_configure(const char* options);
/* The options in force, valid until the thread calls again; NULL if CAULK_CONF is bad. */
CAULK_API const char* caulk_options(void);

/* The pair that PyTorch's CUDAPluggableAllocator loads. They have no status to return, so an error
 * also goes to standard error. caulk_malloc gives NULL for size 0 and on error. caulk_free orders
 * the free on the stream of the allocation, and does not read `size` or `stream`.
 *
 * When PyTorch is the caller, the first caulk_malloc sets that allocator's hooks for streams and
 * graphs, and errors are thrown as PyTorch's exceptions. */
CAULK_API void* caulk_malloc(size_t size, int device, caulk_stream stream);
CAULK_API void caulk_free(void* pointer, size_t size, int device, caulk_stream stream);

/* Each function from here on mirrors a member of caulk::Allocator. In place of history sinks and
 * overflow hooks, C has trace files and standard error. */
CAULK_API caulk_status caulk_allocate(void** pointer, size_t size, int device, caulk_stream stream);
CAULK_API caulk_status caulk_allocate_from(void** pointer, size_t size, int device,
                                           caulk_stream stream, caulk_pool pool);
CAULK_API caulk_status caulk_allocate_at(void* pointer, size_t size, int device);
CAULK_API caulk_status caulk_deallocate(void* pointer, int device);
CAULK_API caulk_status caulk_record_stream(const void* pointer, int device, caulk_stream stream);
CAULK_API caulk_status caulk_keep_stream(int device, caulk_stream stream);
CAULK_API caulk_status caulk_retire_stream(int device, caulk_stream stream);
CAULK_API caulk_status caulk_empty_cache(int device);
CAULK_API caulk_status caulk_empty_released_pools(int device);
CAULK_API caulk_status caulk_enable_peer_access(int device, int peer);
/* For every device, present and future. */
CAULK_API caulk_status caulk_set_backing(caulk_backing backing);

CAULK_API caulk_status caulk_create_pool(caulk_pool* pool, int device, caulk_pool_kind kind);
CAULK_API caulk_status caulk_create_pool_from(caulk_pool* pool, int device,
                                              const caulk_segment_source* source);
/* In C, a scope covers the one stream given. */
CAULK_API caulk_status caulk_begin_pool_scope(caulk_pool pool, int device, caulk_stream stream);
CAULK_API caulk_status caulk_begin_capture(caulk_pool pool, int device, caulk_stream stream);
CAULK_API caulk_status caulk_end_pool_scope(caulk_pool pool, int device);
CAULK_API caulk_status caulk_release_pool(caulk_pool pool, int device);

CAULK_API caulk_status caulk_add_free_memory_callback(int device, void (*callback)(void* context),
                                                      void* context);

/* SIZE_MAX is no limit. */
CAULK_API caulk_status caulk_set_limit(int device, size_t bytes);
CAULK_API caulk_status caulk_get_limit(size_t* bytes, int device);
CAULK_API caulk_status caulk_available(size_t* bytes, int device);
/* Of the pages that hold blocks of over 1 MiB, or what their sizes are multiples of if the
 * page_size option is not set. 0 where the backing is segments. */
CAULK_API caulk_status caulk_get_page_size(size_t* bytes, int device);

/* To look up an address outside the allocator's memory gives CAULK_INVALID_POINTER. */
CAULK_API caulk_status caulk_region_of(caulk_region* region, const void* pointer, int device);
CAULK_API caulk_status caulk_block_of(caulk_block* block, const void* pointer, int device);
CAULK_API caulk_status caulk_inspect(int device, caulk_inspector inspector, void* context);
CAULK_API caulk_status caulk_check_invariants(int device);

CAULK_API caulk_status caulk_get_stats(caulk_stats* stats, int device);
CAULK_API caulk_status caulk_reset_peaks(int device);

/* Records all devices to one trace file. caulk_stop_trace reports any write that failed. */
CAULK_API caulk_status caulk_start_trace(const char* path);
CAULK_API caulk_status caulk_stop_trace(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif

/* The C API: one allocator for each GPU of the process. docs/api.md is its guide.
 * Every function is thread-safe. After an error the allocator is intact. */
#ifndef CAULK_CAULK_H
#define CAULK_CAULK_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C. */
#include <stddef.h>
#include <stdint.h>

#include "caulk/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The same type as cudaStream_t and CUstream. */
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
  CAULK_POOL_REGISTERED = 2
} caulk_pool_kind;

typedef struct caulk_gauge {
  size_t current;
  size_t peak;
} caulk_gauge;

/* As caulk::Stats. Later releases add fields only at the end. */
typedef struct caulk_stats {
  caulk_gauge requested;
  caulk_gauge allocated;
  caulk_gauge pending;
  caulk_gauge reserved;
  caulk_gauge split_idle;
  uint64_t allocations;
  uint64_t frees;
  uint64_t retries;
  uint64_t failures;
} caulk_stats;

/* The message of the calling thread's latest error, valid until its next; "" if it had none. */
CAULK_API const char* caulk_last_error(void);

/* Sets options ("key=value,...") in place of CAULK_CONF. Call it before the first allocation. */
CAULK_API caulk_status caulk_configure(const char* options);
/* The options in force, valid until the thread calls again; NULL if CAULK_CONF is bad. */
CAULK_API const char* caulk_options(void);

/* The pair that PyTorch's CUDAPluggableAllocator loads. They have no status to return, so an error
 * also goes to standard error. caulk_malloc gives NULL for size 0 and on error, but throws if its
 * caller is PyTorch. caulk_free orders the free on the stream of the allocation, and does not read
 * `size` or `stream`. */
CAULK_API void* caulk_malloc(size_t size, int device, caulk_stream stream);
CAULK_API void caulk_free(void* pointer, size_t size, int device, caulk_stream stream);

/* The rest mirror the members of caulk::Allocator. */
CAULK_API caulk_status caulk_allocate(void** pointer, size_t size, int device, caulk_stream stream);
CAULK_API caulk_status caulk_allocate_from(void** pointer, size_t size, int device,
                                           caulk_stream stream, caulk_pool pool);
CAULK_API caulk_status caulk_deallocate(void* pointer, int device);
CAULK_API caulk_status caulk_record_stream(const void* pointer, int device, caulk_stream stream);
CAULK_API caulk_status caulk_retire_stream(int device, caulk_stream stream);
CAULK_API caulk_status caulk_empty_cache(int device);
CAULK_API caulk_status caulk_enable_peer_access(int device, int peer);

CAULK_API caulk_status caulk_create_pool(caulk_pool* pool, int device, caulk_pool_kind kind);
/* These two scopes cover the one stream given. */
CAULK_API caulk_status caulk_begin_pool_scope(caulk_pool pool, int device, caulk_stream stream);
CAULK_API caulk_status caulk_begin_capture(caulk_pool pool, int device, caulk_stream stream);
CAULK_API caulk_status caulk_end_pool_scope(caulk_pool pool, int device);
CAULK_API caulk_status caulk_release_pool(caulk_pool pool, int device);

CAULK_API caulk_status caulk_add_free_memory_callback(int device, void (*callback)(void* context),
                                                      void* context);

/* Pass sizeof(caulk_stats) as `size`, so that a newer library writes no more than fits. */
CAULK_API caulk_status caulk_get_stats(caulk_stats* stats, size_t size, int device);
CAULK_API caulk_status caulk_reset_peaks(int device);

/* Records all devices to one trace file. caulk_stop_trace reports any write that failed. */
CAULK_API caulk_status caulk_start_trace(const char* path);
CAULK_API caulk_status caulk_stop_trace(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif

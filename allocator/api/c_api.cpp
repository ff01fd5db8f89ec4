// The C API: it turns exceptions into statuses, and adds no policy.
#include <algorithm>
#include <cstring>
#include <utility>

#include "allocator/api/registry.hpp"
#include "allocator/api/status.hpp"
#include "allocator/base/mutex.hpp"
#include "allocator/base/thread_number.hpp"
#include "caulk/caulk.h"

namespace caulk {
namespace {

static_assert(CAULK_POOL_REGISTERED == static_cast<int>(PoolKind::kRegistered));

template <typename T>
T* non_null(T* argument, const char* name) {
  if (argument == nullptr) throw Error(ErrorCode::kInvalidArgument, std::string(name) + " is null");
  return argument;
}

// Looking after memory must not create a context on a GPU that the process has not used.
template <typename Body>
caulk_status if_in_use(int device, Body body) noexcept {
  return guarded([&] {
    if (Allocator* const allocator = registry::find(device)) {
      body(*allocator);
    } else if (device < 0 || device >= cuda_device_count()) {
      throw Error(ErrorCode::kInvalidArgument, "there is no GPU " + std::to_string(device));
    }
  });
}

StreamFilter only(Stream wanted) {
  return [wanted, thread = this_thread_number()](Stream other) {
    if (wanted.is_legacy()) return other.is_legacy();
    return other == wanted && (wanted != Stream::per_thread() || thread == this_thread_number());
  };
}

caulk_gauge to_c(const Gauge& gauge) { return {gauge.current, gauge.peak}; }

struct Tracing {
  Mutex mutex;
  std::shared_ptr<TraceWriter> writer ABSL_GUARDED_BY(mutex);
};

Tracing& the_tracing() {
  static auto* const tracing = new Tracing;
  return *tracing;
}

}  // namespace
}  // namespace caulk

using namespace caulk;  // NOLINT(google-build-using-namespace): these functions must be global.

caulk_status caulk_configure(const char* options) {
  return guarded([&] { configure(Options::parse(non_null(options, "options"))); });
}

const char* caulk_options() {
  thread_local std::string text;
  return guarded([] { text = registry::options().to_string(); }) == CAULK_OK ? text.c_str()
                                                                             : nullptr;
}

caulk_status caulk_allocate(void** pointer, size_t size, int device, caulk_stream stream) {
  return guarded([&] {
    *non_null(pointer, "pointer") = nullptr;
    *pointer = registry::get(device).allocate(size, stream);
  });
}

caulk_status caulk_allocate_from(void** pointer, size_t size, int device, caulk_stream stream,
                                 caulk_pool pool) {
  return guarded([&] {
    *non_null(pointer, "pointer") = nullptr;
    *pointer = registry::get(device).allocate(size, stream, PoolId{pool});
  });
}

caulk_status caulk_deallocate(void* pointer, int device) {
  return guarded([&] { registry::deallocate(pointer, device); });
}

caulk_status caulk_record_stream(const void* pointer, int device, caulk_stream stream) {
  return guarded([&] {
    if (pointer != nullptr) registry::owner_on(device).record_stream(pointer, stream);
  });
}

caulk_status caulk_retire_stream(int device, caulk_stream stream) {
  return if_in_use(device, [&](Allocator& allocator) { allocator.retire_stream(stream); });
}

caulk_status caulk_empty_cache(int device) {
  return if_in_use(device, [](Allocator& allocator) { allocator.empty_cache(); });
}

caulk_status caulk_enable_peer_access(int device, int peer) {
  return guarded([&] { registry::get(device).enable_peer_access(peer); });
}

caulk_status caulk_create_pool(caulk_pool* pool, int device, caulk_pool_kind kind) {
  return guarded([&] {
    if (static_cast<unsigned>(kind) > CAULK_POOL_REGISTERED) {
      throw Error(ErrorCode::kInvalidArgument, "the pool kind is unknown");
    }
    caulk_pool& id = *non_null(pool, "pool");
    id = static_cast<caulk_pool>(registry::get(device).create_pool(static_cast<PoolKind>(kind)));
  });
}

caulk_status caulk_begin_pool_scope(caulk_pool pool, int device, caulk_stream stream) {
  return guarded([&] { registry::get(device).begin_pool_scope(PoolId{pool}, only(stream)); });
}

caulk_status caulk_begin_capture(caulk_pool pool, int device, caulk_stream stream) {
  return guarded([&] { registry::get(device).begin_capture(PoolId{pool}, only(stream)); });
}

caulk_status caulk_end_pool_scope(caulk_pool pool, int device) {
  return guarded([&] { registry::get(device).end_pool_scope(PoolId{pool}); });
}

caulk_status caulk_release_pool(caulk_pool pool, int device) {
  return guarded([&] { registry::get(device).release_pool(PoolId{pool}); });
}

caulk_status caulk_add_free_memory_callback(int device, void (*callback)(void*), void* context) {
  return guarded([&] {
    non_null(callback, "callback");
    registry::get(device).add_free_memory_callback([=] { callback(context); });
  });
}

caulk_status caulk_get_stats(caulk_stats* stats, size_t size, int device) {
  Stats now;
  const caulk_status status = if_in_use(device, [&](Allocator& each) { now = each.stats(); });
  if (status != CAULK_OK) return status;
  return guarded([&] {
    const caulk_stats copy = {to_c(now.requested), to_c(now.allocated),  to_c(now.pending),
                              to_c(now.reserved),  to_c(now.split_idle), now.allocations,
                              now.frees,           now.retries,          now.failures};
    std::memset(non_null(stats, "stats"), 0, size);
    std::memcpy(stats, &copy, std::min(size, sizeof copy));
  });
}

caulk_status caulk_reset_peaks(int device) {
  return if_in_use(device, [](Allocator& allocator) { allocator.reset_peaks(); });
}

caulk_status caulk_start_trace(const char* path) {
  return guarded([&] {
    Tracing& tracing = the_tracing();
    const Lock lock(tracing.mutex);
    if (tracing.writer)
      throw Error(ErrorCode::kInvalidArgument, "a trace is already being written");
    tracing.writer = TraceWriter::open(non_null(path, "path"));
    record_all_to(tracing.writer);
  });
}

caulk_status caulk_stop_trace() {
  return guarded([&] {
    Tracing& tracing = the_tracing();
    const Lock lock(tracing.mutex);
    if (!tracing.writer) throw Error(ErrorCode::kInvalidArgument, "no trace is being written");
    record_all_to(nullptr);
    std::exchange(tracing.writer, nullptr)->close();
  });
}

// The C API: it turns exceptions into statuses, and adds no policy.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <exception>
#include <utility>

#include "allocator/api/registry.hpp"
#include "allocator/base/mutex.hpp"
#include "allocator/base/thread_number.hpp"
#include "caulk/caulk.h"

namespace caulk {
namespace {

static_assert(CAULK_OUT_OF_MEMORY == static_cast<int>(ErrorCode::kOutOfMemory) &&
              CAULK_INTERNAL_ERROR == static_cast<int>(ErrorCode::kInternal));
static_assert(CAULK_POOL_REGISTERED == static_cast<int>(PoolKind::kRegistered));

// A plain array has no destructor, so it is still there for frees during a thread's exit.
thread_local std::array<char, 1024> last_error{};

// Call it inside a catch block.
[[gnu::cold]] caulk_status note_current_exception() noexcept {
  const auto note = [](const char* message) {
    std::snprintf(last_error.data(), last_error.size(), "%s", message);
  };
  try {
    throw;
  } catch (const Error& error) {
    note(error.what());
    return static_cast<caulk_status>(error.code());
  } catch (const std::exception& error) {
    note(error.what());
  } catch (...) {
    note("a callback threw an unknown exception");
  }
  return CAULK_INTERNAL_ERROR;
}

template <typename Body>
caulk_status guarded(Body body) noexcept {
  try {
    body();
    return CAULK_OK;
  } catch (...) {
    return note_current_exception();
  }
}

// Bounded, because a search for the largest batch fails thousands of times on purpose.
[[gnu::cold]] void print_last_error() {
  constexpr std::uint64_t kMostMessages = 20;
  static std::atomic<std::uint64_t> printed{0};
  const std::uint64_t number = ++printed;
  if (number <= kMostMessages) std::fprintf(stderr, "caulk: %s\n", last_error.data());
  if (number == kMostMessages) std::fputs("caulk: further errors are not printed\n", stderr);
}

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

Allocator& owner_on(int device) {
  if (Allocator* const allocator = registry::find(device)) return *allocator;
  throw Error(
      ErrorCode::kInvalidPointer,
      "the pointer is foreign: Caulk has allocated nothing on GPU " + std::to_string(device));
}

void deallocate(void* pointer, int device) {
  if (pointer != nullptr) owner_on(device).deallocate(pointer);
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

const char* caulk_last_error() { return last_error.data(); }

caulk_status caulk_configure(const char* options) {
  return guarded([&] { configure(Options::parse(non_null(options, "options"))); });
}

void* caulk_malloc(size_t size, int device, caulk_stream stream) {
  void* pointer = nullptr;
  if (guarded([&] { pointer = registry::get(device).allocate(size, stream); }) != CAULK_OK) {
    print_last_error();
  }
  return pointer;
}

void caulk_free(void* pointer, size_t /*size*/, int device, caulk_stream /*stream*/) {
  if (guarded([&] { deallocate(pointer, device); }) != CAULK_OK) print_last_error();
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
  return guarded([&] { deallocate(pointer, device); });
}

caulk_status caulk_record_stream(const void* pointer, int device, caulk_stream stream) {
  return guarded([&] {
    if (pointer != nullptr) owner_on(device).record_stream(pointer, stream);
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
  const auto is_the_stream = [wanted = Stream(stream),
                              thread = this_thread_number()](Stream other) {
    if (wanted.is_legacy()) return other.is_legacy();
    return other == wanted && (wanted != Stream::per_thread() || thread == this_thread_number());
  };
  return guarded([&] { registry::get(device).begin_pool_scope(PoolId{pool}, is_the_stream); });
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

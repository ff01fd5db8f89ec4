// The C API: it turns exceptions into statuses, and adds no policy.
#include <utility>

#include "allocator/api/registry.hpp"
#include "allocator/api/status.hpp"
#include "allocator/base/guarded.hpp"
#include "allocator/base/thread_number.hpp"
#include "caulk/caulk.h"

namespace caulk {
namespace {

static_assert(CAULK_POOL_UNSPLIT == static_cast<int>(PoolKind::kUnsplit));
static_assert(CAULK_BACKING_PAGES == static_cast<int>(BackingKind::kPages));
static_assert(CAULK_USE_PENDING == static_cast<int>(Use::kPending));

template <typename T>
T* non_null(T* argument, const char* name) {
  if (argument == nullptr) throw Error(ErrorCode::kInvalidArgument, std::string(name) + " is null");
  return argument;
}

// Looking after memory must not create a context on a GPU that the process has not used.
template <typename Body>
caulk_status if_in_use(int device, Body body) noexcept {
  return status_of([&] {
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

caulk_stats to_c(const Stats& stats) {
  return {to_c(stats.requested),
          to_c(stats.allocated),
          to_c(stats.pending),
          to_c(stats.reserved),
          to_c(stats.split_idle),
          to_c(stats.overflow),
          to_c(stats.host_reserved),
          stats.allocations,
          stats.frees,
          stats.retries,
          stats.overflows,
          stats.failures};
}

caulk_region to_c(const Region& region) {
  return {pointer_to(region.extent.begin),      region.extent.size(),    region.stream.native(),
          static_cast<caulk_pool>(region.pool), region.is_small ? 1 : 0, region.is_pages ? 1 : 0};
}

caulk_block to_c(const BlockView& block) {
  return {pointer_to(block.extent.begin), block.extent.size(), block.requested,
          static_cast<caulk_use>(block.use)};
}

template <typename Found>
auto to_c(const std::optional<Found>& found) {
  if (!found) throw Error(ErrorCode::kInvalidPointer, "the pointer is not in this GPU's memory");
  return to_c(*found);
}

// Null while no trace is being written.
using Writer = std::shared_ptr<TraceWriter>;

Guarded<Writer>& the_writer() {
  static auto* const writer = new Guarded<Writer>("the trace");
  return *writer;
}

class FunctionSource final : public SegmentSource {
 public:
  explicit FunctionSource(const caulk_segment_source& functions) : functions_(functions) {
    non_null(functions.allocate, "the source's allocate");
    non_null(functions.free, "the source's free");
  }

  void* allocate(std::size_t size, Stream stream) override {
    return functions_.allocate(size, stream.native(), functions_.context);
  }
  void free(void* pointer, std::size_t size, Stream stream) override {
    functions_.free(pointer, size, stream.native(), functions_.context);
  }

 private:
  const caulk_segment_source functions_;
};

}  // namespace
}  // namespace caulk

using namespace caulk;  // NOLINT(google-build-using-namespace): these functions must be global.

caulk_status caulk_configure(const char* options) {
  return status_of([&] { configure(Options::parse(non_null(options, "options"))); });
}

const char* caulk_options() {
  thread_local std::string text;
  return status_of([] { text = registry::options().to_string(); }) == CAULK_OK ? text.c_str()
                                                                               : nullptr;
}

caulk_status caulk_allocate(void** pointer, size_t size, int device, caulk_stream stream) {
  return status_of([&] {
    *non_null(pointer, "pointer") = nullptr;
    *pointer = registry::get(device).allocate(size, stream);
  });
}

caulk_status caulk_allocate_from(void** pointer, size_t size, int device, caulk_stream stream,
                                 caulk_pool pool) {
  return status_of([&] {
    *non_null(pointer, "pointer") = nullptr;
    *pointer = registry::get(device).allocate(size, stream, PoolId{pool});
  });
}

caulk_status caulk_allocate_at(void* pointer, size_t size, int device) {
  return status_of([&] { registry::owner_on(device).allocate_at(pointer, size); });
}

caulk_status caulk_deallocate(void* pointer, int device) {
  return status_of([&] { registry::deallocate(pointer, device); });
}

caulk_status caulk_record_stream(const void* pointer, int device, caulk_stream stream) {
  return status_of([&] {
    if (pointer != nullptr) registry::owner_on(device).record_stream(pointer, stream);
  });
}

caulk_status caulk_keep_stream(int device, caulk_stream stream) {
  return status_of([&] { registry::get(device).keep_stream(stream); });
}

caulk_status caulk_retire_stream(int device, caulk_stream stream) {
  return if_in_use(device, [&](Allocator& allocator) { allocator.retire_stream(stream); });
}

caulk_status caulk_empty_cache(int device) {
  return if_in_use(device, [](Allocator& allocator) { allocator.empty_cache(); });
}

caulk_status caulk_empty_released_pools(int device) {
  return if_in_use(device, [](Allocator& allocator) { allocator.empty_released_pools(); });
}

caulk_status caulk_set_backing(caulk_backing backing) {
  return status_of([&] {
    if (static_cast<unsigned>(backing) > CAULK_BACKING_PAGES) {
      throw Error(ErrorCode::kInvalidArgument, "the backing is unknown");
    }
    set_backing_of_all(static_cast<BackingKind>(backing));
  });
}

caulk_status caulk_enable_peer_access(int device, int peer) {
  return status_of([&] { registry::get(device).enable_peer_access(peer); });
}

caulk_status caulk_create_pool(caulk_pool* pool, int device, caulk_pool_kind kind) {
  return status_of([&] {
    if (static_cast<unsigned>(kind) > CAULK_POOL_UNSPLIT) {
      throw Error(ErrorCode::kInvalidArgument, "the pool kind is unknown");
    }
    caulk_pool& id = *non_null(pool, "pool");
    id = static_cast<caulk_pool>(registry::get(device).create_pool(static_cast<PoolKind>(kind)));
  });
}

caulk_status caulk_create_pool_from(caulk_pool* pool, int device,
                                    const caulk_segment_source* source) {
  return status_of([&] {
    caulk_pool& id = *non_null(pool, "pool");
    const auto functions = std::make_shared<FunctionSource>(*non_null(source, "source"));
    id = static_cast<caulk_pool>(registry::get(device).create_pool(functions));
  });
}

caulk_status caulk_begin_pool_scope(caulk_pool pool, int device, caulk_stream stream) {
  return status_of([&] { registry::get(device).begin_pool_scope(PoolId{pool}, only(stream)); });
}

caulk_status caulk_begin_capture(caulk_pool pool, int device, caulk_stream stream) {
  return status_of([&] { registry::get(device).begin_capture(PoolId{pool}, only(stream)); });
}

caulk_status caulk_end_pool_scope(caulk_pool pool, int device) {
  return status_of([&] { registry::get(device).end_pool_scope(PoolId{pool}); });
}

caulk_status caulk_release_pool(caulk_pool pool, int device) {
  return status_of([&] { registry::get(device).release_pool(PoolId{pool}); });
}

caulk_status caulk_add_free_memory_callback(int device, void (*callback)(void*), void* context) {
  return status_of([&] {
    non_null(callback, "callback");
    registry::get(device).add_free_memory_callback([=] { callback(context); });
  });
}

caulk_status caulk_get_stats(caulk_stats* stats, int device) {
  Stats now;
  const caulk_status status = if_in_use(device, [&](Allocator& each) { now = each.stats(); });
  return status != CAULK_OK ? status : status_of([&] { *non_null(stats, "stats") = to_c(now); });
}

caulk_status caulk_set_limit(int device, size_t bytes) {
  return status_of([&] { registry::get(device).set_limit({.bytes = bytes}); });
}

caulk_status caulk_get_limit(size_t* bytes, int device) {
  return status_of([&] { *non_null(bytes, "bytes") = registry::get(device).limit(); });
}

caulk_status caulk_available(size_t* bytes, int device) {
  return status_of([&] { *non_null(bytes, "bytes") = registry::get(device).available(); });
}

caulk_status caulk_get_page_size(size_t* bytes, int device) {
  return status_of([&] { *non_null(bytes, "bytes") = registry::get(device).backing().page_size; });
}

caulk_status caulk_region_of(caulk_region* region, const void* pointer, int device) {
  return status_of(
      [&] { *non_null(region, "region") = to_c(registry::owner_on(device).region_of(pointer)); });
}

caulk_status caulk_block_of(caulk_block* block, const void* pointer, int device) {
  return status_of(
      [&] { *non_null(block, "block") = to_c(registry::owner_on(device).block_of(pointer)); });
}

caulk_status caulk_inspect(int device, caulk_inspector inspector, void* context) {
  return if_in_use(device, [&](Allocator& allocator) {
    non_null(inspector, "inspector");
    allocator.inspect([&](const std::vector<Region>& regions) {
      for (const Region& each : regions) {
        const caulk_region region = to_c(each);
        for (const BlockView& view : each.blocks) {
          const caulk_block block = to_c(view);
          inspector(&region, &block, context);
        }
      }
    });
  });
}

caulk_status caulk_check_invariants(int device) {
  return if_in_use(device, [](Allocator& allocator) { allocator.check_invariants(); });
}

caulk_status caulk_reset_peaks(int device) {
  return if_in_use(device, [](Allocator& allocator) { allocator.reset_peaks(); });
}

caulk_status caulk_start_trace(const char* path) {
  return status_of([&] {
    the_writer().use([&](Writer& writer) {
      if (writer) throw Error(ErrorCode::kInvalidArgument, "a trace is already being written");
      const Writer opened = TraceWriter::open(non_null(path, "path"));
      record_all_to(opened);
      writer = opened;
    });
  });
}

caulk_status caulk_stop_trace() {
  return status_of([] {
    the_writer().use([](Writer& writer) {
      if (!writer) throw Error(ErrorCode::kInvalidArgument, "no trace is being written");
      record_all_to(nullptr);
      std::exchange(writer, nullptr)->close();
    });
  });
}

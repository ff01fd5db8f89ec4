// The public class hides the engine, so that the engine can change without breaking programs.
#include "caulk/allocator.hpp"

#include <utility>

#include "allocator/api/overflow_reporter.hpp"
#include "allocator/core/engine/locked_engine.hpp"

namespace caulk {

using core::Engine;

Allocator::Allocator(std::shared_ptr<Device> device, const Options& options) {
  if (device == nullptr) throw Error(ErrorCode::kInvalidArgument, "the device is null");
  options.validate();
  reporter_ = std::make_unique<OverflowReporter>(device->ordinal());
  engine_ = std::make_unique<core::LockedEngine>(std::move(device), options, *reporter_);
}

Allocator::~Allocator() = default;

// Flattening makes the whole fast path one function. It leaves out the slow paths because this file
// is never compiled as one with the core's.
[[gnu::flatten]] void* Allocator::allocate(std::size_t size, Stream stream) {
  return pointer_to(engine_->allocate(size, stream, std::nullopt));
}

void* Allocator::allocate(std::size_t size, Stream stream, PoolId pool) {
  return pointer_to(engine_->allocate(size, stream, pool));
}

[[gnu::flatten]] void* Allocator::try_allocate(std::size_t size, Stream stream,
                                               std::unique_ptr<Shortage>& refusal) {
  return pointer_to(engine_->allocate(size, stream, std::nullopt, &refusal));
}

void Allocator::allocate_at(void* pointer, std::size_t size) {
  engine_->change([&](Engine& engine) { engine.allocate_at(address_of(pointer), size); });
}

[[gnu::flatten]] bool Allocator::try_deallocate(void* pointer) {
  return engine_->deallocate(address_of(pointer));
}

[[gnu::flatten]] void Allocator::deallocate(void* pointer) {
  if (!try_deallocate(pointer)) engine_->refuse_free(address_of(pointer));
}

bool Allocator::try_record_stream(const void* pointer, Stream stream) {
  return engine_->change_or(
      false, [&](Engine& engine) { return engine.record_stream(address_of(pointer), stream); });
}

void Allocator::record_stream(const void* pointer, Stream stream) {
  if (try_record_stream(pointer, stream)) return;
  engine_->use([=](Engine& engine) {
    engine.throw_bad_pointer("record a stream for", address_of(pointer));
  });
}

bool Allocator::may_own(const void* pointer) const {
  return engine_->footprint().touches(address_of(pointer));
}

void Allocator::keep_stream(Stream stream) {
  engine_->change([&](Engine& engine) { engine.keep_stream(stream); });
}

void Allocator::retire_stream(Stream stream) {
  engine_->change([&](Engine& engine) { engine.retire_stream(stream); });
}

void Allocator::synchronize(Stream stream) { engine_->synchronize(stream); }

void Allocator::empty_cache() { engine_->empty_cache(core::Sweep::kAll); }

void Allocator::empty_released_pools() { engine_->empty_cache(core::Sweep::kReleasedPools); }

void Allocator::set_backing(BackingKind backing) {
  engine_->change([&](Engine& engine) { engine.set_backing(backing); });
}

void Allocator::enable_peer_access(int peer) {
  engine_->change([&](Engine& engine) { engine.enable_peer_access(peer); });
}

PoolId Allocator::create_pool(PoolKind kind) {
  return engine_->change([&](Engine& engine) { return engine.create_pool(kind, nullptr); });
}

PoolId Allocator::create_pool(std::shared_ptr<SegmentSource> source, PoolKind kind) {
  if (!core::needs_segments(kind)) {
    throw Error(ErrorCode::kInvalidArgument, "a pool with a source must be registered or unsplit");
  }
  return engine_->change(
      [&](Engine& engine) { return engine.create_pool(kind, std::move(source)); });
}

void Allocator::begin_pool_scope(PoolId pool, StreamFilter filter) {
  engine_->change([&](Engine& engine) {
    engine.begin_pool_scope(pool, std::move(filter), /*is_capture=*/false);
  });
}

void Allocator::begin_capture(PoolId pool, StreamFilter filter) {
  engine_->change([&](Engine& engine) {
    engine.begin_pool_scope(pool, std::move(filter), /*is_capture=*/true);
  });
}

void Allocator::end_pool_scope(PoolId pool) {
  engine_->change([&](Engine& engine) { engine.end_pool_scope(pool); });
}

void Allocator::release_pool(PoolId pool) {
  engine_->change([&](Engine& engine) { engine.release_pool(pool); });
}

void Allocator::add_free_memory_callback(FreeMemoryCallback callback) {
  engine_->add_free_memory_callback(std::move(callback));
}

void Allocator::set_overflow_hooks(OverflowHooks hooks) {
  reporter_->speak_through(std::exchange(hooks.say, nullptr));
  engine_->set_overflow_hooks(std::move(hooks));
}

void Allocator::add_sink(const std::shared_ptr<HistorySink>& sink) {
  engine_->use([&](Engine& engine) { engine.add_sink(sink); });
}

void Allocator::remove_sink(const std::shared_ptr<HistorySink>& sink) {
  engine_->use([&](Engine& engine) { engine.remove_sink(sink); });
}

// The previous sink is returned from under the lock, and destroyed outside it.
void Allocator::record_to(const std::shared_ptr<HistorySink>& sink) {
  engine_->use([&](Engine& engine) { return engine.record_to(sink); });
}

void Allocator::set_limit(Amount limit) {
  engine_->use([&](Engine& engine) { engine.set_limit(limit); });
}

std::size_t Allocator::limit() const {
  return engine_->use([](Engine& engine) { return engine.limit(); });
}

std::size_t Allocator::available() const {
  return engine_->use([](Engine& engine) { return engine.available(); });
}

void Allocator::inspect(const Inspector& inspector) const {
  engine_->use([&](Engine& engine) { inspector(engine.regions()); });
}

std::optional<Region> Allocator::region_of(const void* pointer) const {
  return engine_->use([&](Engine& engine) { return engine.region_of(address_of(pointer)); });
}

std::optional<BlockView> Allocator::block_of(const void* pointer) const {
  return engine_->use([&](Engine& engine) { return engine.block_of(address_of(pointer)); });
}

Stats Allocator::stats() const {
  return engine_->use([](Engine& engine) { return engine.ledger().stats(); });
}

DetailedStats Allocator::detailed_stats() const {
  return engine_->use([](Engine& engine) { return engine.ledger().detailed_stats(); });
}

void Allocator::reset_peaks() {
  engine_->use([](Engine& engine) { engine.ledger().reset_peaks(); });
}

const Options& Allocator::options() const { return engine_->options(); }

BackingInfo Allocator::backing() const {
  return engine_->use([](Engine& engine) { return engine.backing(); });
}

bool Allocator::is_usable() const { return engine_->is_whole(); }

void Allocator::check_invariants() const {
  engine_->use([](Engine& engine) { engine.verify(); });
}

}  // namespace caulk

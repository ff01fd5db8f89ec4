// The public class hides the engine, so that the engine can change without breaking programs.
#include "caulk/allocator.hpp"

#include <utility>

#include "allocator/core/engine.hpp"

namespace caulk {

Allocator::Allocator(std::shared_ptr<Device> device, const Options& options) {
  if (device == nullptr) throw Error(ErrorCode::kInvalidArgument, "the device is null");
  options.validate();
  engine_ = std::make_unique<core::Engine>(std::move(device), options);
}

Allocator::~Allocator() = default;

// Flattening makes the whole fast path one function; the slow paths are in other files.
[[gnu::flatten]] void* Allocator::allocate(std::size_t size, Stream stream) {
  return pointer_to(engine_->allocate(size, stream, std::nullopt));
}

[[gnu::flatten]] void Allocator::deallocate(void* pointer) {
  if (!engine_->deallocate(address_of(pointer)))
    engine_->throw_bad_pointer("free", address_of(pointer));
}

void* Allocator::allocate(std::size_t size, Stream stream, PoolId pool) {
  return pointer_to(engine_->allocate(size, stream, pool));
}

[[gnu::flatten]] bool Allocator::try_deallocate(void* pointer) {
  return engine_->deallocate(address_of(pointer));
}

void Allocator::record_stream(const void* pointer, Stream stream) {
  if (!try_record_stream(pointer, stream))
    engine_->throw_bad_pointer("record a stream for", address_of(pointer));
}

bool Allocator::try_record_stream(const void* pointer, Stream stream) {
  return engine_->record_stream(address_of(pointer), stream);
}

void Allocator::retire_stream(Stream stream) { engine_->retire_stream(stream); }

void Allocator::empty_cache() { engine_->empty_cache(); }

void Allocator::allocate_at(void* pointer, std::size_t size) {
  engine_->allocate_at(address_of(pointer), size);
}

PoolId Allocator::create_pool(PoolKind kind) { return engine_->create_pool(kind, nullptr); }

PoolId Allocator::create_pool(std::shared_ptr<SegmentSource> source) {
  return engine_->create_pool(PoolKind::kRegistered, std::move(source));
}

void Allocator::begin_pool_scope(PoolId pool, StreamFilter filter) {
  engine_->begin_pool_scope(pool, std::move(filter), /*is_capture=*/false);
}

void Allocator::begin_capture(PoolId pool, StreamFilter filter) {
  engine_->begin_pool_scope(pool, std::move(filter), /*is_capture=*/true);
}

void Allocator::end_pool_scope(PoolId pool) { engine_->end_pool_scope(pool); }

void Allocator::release_pool(PoolId pool) { engine_->release_pool(pool); }

void Allocator::add_free_memory_callback(FreeMemoryCallback callback) {
  engine_->add_free_memory_callback(std::move(callback));
}

void Allocator::record_to(std::shared_ptr<HistorySink> sink) {
  engine_->record_to(core::Recorder::Role::kTrace, std::move(sink));
}

void Allocator::observe(std::shared_ptr<HistorySink> sink) {
  engine_->record_to(core::Recorder::Role::kObserver, std::move(sink));
}

void Allocator::set_limit(Amount limit) { engine_->set_limit(limit); }

std::size_t Allocator::limit() const { return engine_->limit(); }

std::size_t Allocator::available() const { return engine_->available(); }

void Allocator::inspect(const Inspector& inspector) const { engine_->inspect(inspector); }

std::optional<Region> Allocator::region_of(const void* pointer) const {
  return engine_->region_of(address_of(pointer));
}

void Allocator::enable_peer_access(int peer) { engine_->enable_peer_access(peer); }

BackingInfo Allocator::backing() const { return engine_->backing(); }

Stats Allocator::stats() const { return engine_->stats(); }

void Allocator::reset_peaks() { engine_->reset_peaks(); }

const Options& Allocator::options() const { return engine_->options(); }

void Allocator::check_invariants() const { engine_->verify(); }

}  // namespace caulk

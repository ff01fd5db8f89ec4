// PyTorch's allocator interface. Each method only hands its call to the part whose job it is.
#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "allocator/torch/adapter/checkpoint.hpp"
#include "allocator/torch/adapter/pool_source.hpp"
#include "allocator/torch/adapter/requests.hpp"
#include "allocator/torch/adapter/sharing.hpp"
#include "allocator/torch/adapter/snapshot.hpp"

namespace caulk::torch {

// NOLINTBEGIN(readability-identifier-naming): the names are PyTorch's.
class Adapter final : public PluggableAllocator {
 public:
  using DeviceIndex = c10::DeviceIndex;

  explicit Adapter(std::string name)
      : PluggableAllocator(nullptr, nullptr), name_(std::move(name)) {}

  void abandon_after_fork() { gpus_.abandon_after_fork(); }
  bool make_shareable(c10::StorageImpl& storage) { return sharing_.make_shareable(storage, *this); }
  Refusals& refusals() { return refusals_; }
  void init(int device_count) override {
    PluggableAllocator::init(device_count);
    gpus_.set_visible_count(device_count);
  }
  std::string name() override { return name_; }

  // Requests.

  c10::DataPtr allocate(size_t size) override {
    const DeviceIndex device = gpus_.current();
    if (size == 0) return own(nullptr, device);
    return own(requests_.allocate(size, c10::cuda::getCurrentCUDAStream(device)), device);
  }
  c10::DataPtr allocateWithAddress(size_t size, void* address) CAULK_OVERRIDE_SINCE_2_13 {
    const DeviceIndex device = gpus_.current();
    if (size == 0) return own(nullptr, device);
    requests_.allocate_at(gpus_[device], address, size);
    return own(address, device);
  }
  void* raw_alloc(size_t size) override { return allocate(size).release_context(); }
  void* raw_alloc_with_stream(size_t size, cudaStream_t stream) override {
    return size == 0 ? nullptr : requests_.allocate(size, gpus_[gpus_.current()], stream);
  }
  void raw_delete(void* pointer) override { requests_.free(pointer); }
  c10::DeleterFnPtr raw_deleter() const override { return &delete_block; }
  void recordStream(const c10::DataPtr& data, c10::cuda::CUDAStream stream) override {
    requests_.record_stream(data, stream);
  }
  void attachOutOfMemoryObserver(native::OutOfMemoryObserver observer) override {
    refusals_.add_observer(std::move(observer));
  }
  // Caulk never rejects a request early, so such an observer has nothing to see.
  void attachOomRejectionObserver(OomRejectionObserver /*observer*/) CAULK_OVERRIDE_SINCE_2_12 {}

  // The cache and its statistics.

  // PyTorch names a pool once it has released it.
  void emptyCache(MempoolId pool) override {
    const History::Call call(history_, RecordContext::ALL);
    gpus_.for_each([&](Gpu& each) {
      pool == MempoolId{} ? each.empty_cache() : each.allocator.empty_released_pools();
    });
  }
  void enable(bool is_wanted) override {
    TORCH_CHECK(is_wanted, "Caulk's cache cannot be turned off");
  }
  double getMemoryFraction(DeviceIndex device) override { return gpus_[device].memory_fraction(); }
  void setMemoryFraction(double fraction, DeviceIndex device) override {
    gpus_[device].set_memory_fraction(fraction);
  }
  // cuDNN drops the plans that need more than this.
  void cacheInfo(DeviceIndex device, size_t* largest) override {
    *largest = gpus_[device].allocator.available();
  }
  DeviceStats getDeviceStats(DeviceIndex device) override {
    const Gpu* const used = gpus_.find(device);
    return used != nullptr ? used->statistics.read() : Statistics::translate({}, {});
  }
  void resetPeakStats(DeviceIndex device) override {
    if (Gpu* const used = gpus_.find(device)) used->allocator.reset_peaks();
  }
  void resetAccumulatedStats(DeviceIndex device) override {
    if (Gpu* const used = gpus_.find(device)) used->statistics.reset_accumulated();
  }

  // History and snapshots.

  void feed_recorder() { gpus_.follow_recorder(); }
  bool isHistoryEnabled() override { return history_.is_enabled(); }
  void recordHistory(bool is_enabled, native::CreateContextFn gather, size_t most_entries,
                     RecordContext stacks, bool clear,
                     const std::vector<std::string>& skipped) CAULK_OVERRIDE_SINCE_2_11 {
    history_.configure({is_enabled, gather, most_entries, stacks, actions_named(skipped)}, clear);
    gpus_.follow_history();
  }
  void recordHistory(bool is_enabled, native::CreateContextFn gather, size_t most_entries,
                     RecordContext stacks, bool clear) CAULK_OVERRIDE_BEFORE_2_11 {
    recordHistory(is_enabled, gather, most_entries, stacks, clear, {});
  }
  void attachAllocatorTraceTracker(native::AllocatorTraceTracker tracker) override {
    history_.add_tracker(std::move(tracker));
    gpus_.follow_history();
  }
  native::SnapshotInfo snapshot(MempoolId pool, bool with_events) CAULK_OVERRIDE_SINCE_2_11 {
    return take_snapshot(gpus_, history_, pool, with_events);
  }
  native::SnapshotInfo snapshot(MempoolId pool) CAULK_OVERRIDE_BEFORE_2_11 {
    return snapshot(pool, true);
  }
  void recordAnnotation(const std::vector<std::pair<std::string, std::string>>& fields) override {
    if (history_.is_enabled()) history_.annotate(gpus_.current(), fields);
  }
  void pushCompileContext(std::string& context) override {
    if (history_.is_enabled()) Labels::of_this_thread().push_compile_context(context);
  }
  void popCompileContext() override {
    if (Labels::current() != nullptr) Labels::of_this_thread().pop_compile_context();
  }
  bool supportsUserMetadata() CAULK_OVERRIDE_SINCE_2_14 { return true; }
  void setUserMetadata(const std::string& metadata) CAULK_OVERRIDE_SINCE_2_10 {
    Labels::of_this_thread().set_metadata(metadata);
  }
  std::string getUserMetadata() CAULK_OVERRIDE_SINCE_2_10 {
    return Labels::of_this_thread().metadata();
  }
  void annotateMemory(const void* pointer, const std::string& metadata) CAULK_OVERRIDE_SINCE_2_14 {
    requests_.annotate(pointer, metadata, history_);
  }
  Context getContextForPointer(const void* pointer) CAULK_OVERRIDE_SINCE_2_12 {
    return history_.holder_of(raw(address_of(pointer)));
  }

  // The pools behind CUDA graphs, MemPool and torch.compile.

  void createOrIncrefPool(DeviceIndex device, MempoolId pool, SourceAllocator source) override {
    gpus_[device].pools.retain(pool, PoolSource::from(source, device));
  }
  void beginAllocateToPool(DeviceIndex device, MempoolId pool, TorchFilter filter) override {
    gpus_[device].begin_pool_scope(pool, std::move(filter));
  }
  void endAllocateToPool(DeviceIndex device, MempoolId pool) override {
    gpus_[device].pools.end_scope(pool);
  }
  void releasePool(DeviceIndex device, MempoolId pool) override {
    gpus_[device].pools.release(pool);
  }
  int getPoolUseCount(DeviceIndex device, MempoolId pool) override {
    return gpus_[device].pools.uses(pool);
  }
  // A pool's idle memory already serves any request that would otherwise fail.
  void setUseOnOOM(DeviceIndex /*device*/, MempoolId /*pool*/,
                   bool /*is_on*/) CAULK_OVERRIDE_SINCE_2_11 {}
  void setUseOnOOM(DeviceIndex /*device*/, MempoolId /*pool*/) CAULK_OVERRIDE_BEFORE_2_11 {}
  void setNoSplit(DeviceIndex device, MempoolId pool) CAULK_OVERRIDE_SINCE_2_10 {
    gpus_[device].pools.forbid_splits(pool);
  }
  bool checkPoolLiveAllocations(DeviceIndex device, MempoolId pool,
                                const std::unordered_set<void*>& expected) override {
    return Checkpoint(gpus_[device], pool).pointers() == expected;
  }
  std::shared_ptr<native::AllocatorState> getCheckpointState(DeviceIndex device,
                                                             MempoolId pool) override {
    return std::make_shared<Checkpoint>(gpus_[device], pool);
  }
  native::CheckpointDelta setCheckpointPoolState(
      DeviceIndex device, std::shared_ptr<native::AllocatorState> state) override {
    return Checkpoint::from(state.get()).restore(gpus_[device], requests_);
  }

  // Other GPUs and other processes.

  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override {
    PluggableAllocator::enablePeerAccess(device, owner);
    gpus_[owner].allocator.enable_peer_access(device);
  }
  // Without peer access, only this call can copy between the pages of two GPUs.
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                          cudaStream_t stream, bool are_peers) override {
    if (are_peers || to_device == from_device)
      return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream);
  }
  void* getBaseAllocation(void* pointer, size_t* size) override {
    return sharing_.base_of(pointer, size);
  }
  native::ShareableHandle shareIpcHandle(void* pointer) override { return sharing_.share(pointer); }
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    return sharing_.open(std::move(handle));
  }

 private:
  const std::string name_;
  History history_;
  Gpus gpus_{history_, [this](Gpu& gpu) { refusals_.watch_overflow(gpu); }};
  Refusals refusals_{gpus_};
  Requests requests_{gpus_, history_, refusals_};
  Sharing sharing_{gpus_};
};
// NOLINTEND(readability-identifier-naming)

}  // namespace caulk::torch

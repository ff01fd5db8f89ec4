// The second layer: history and snapshots.
#pragma once

#include <string>
#include <vector>

#include "allocator/torch/adapter/memory_adapter.hpp"
#include "allocator/torch/adapter/snapshot.hpp"

namespace caulk::torch {

class HistoryAdapter : public MemoryAdapter {
 public:
  bool isHistoryEnabled() override { return history_.is_enabled(); }

#if CAULK_TORCH_MINOR >= 11
  void recordHistory(bool is_enabled, native::CreateContextFn gather, size_t most_entries,
                     RecordContext stacks, bool clear,
                     const std::vector<std::string>& skipped) override {
    HistorySettings settings{is_enabled, gather, most_entries, stacks, {}};
    for (const std::string& action : skipped) {
      settings.skipped.push_back(c10::CachingDeviceAllocator::parseTraceEntryAction(action));
    }
    history_.configure(std::move(settings), clear);
  }

  native::SnapshotInfo snapshot(c10::cuda::MempoolId_t pool, bool with_events) override {
    return take_snapshot(pool, with_events);
  }
#else
  void recordHistory(bool is_enabled, native::CreateContextFn gather, size_t most_entries,
                     RecordContext stacks, bool clear) override {
    history_.configure({is_enabled, gather, most_entries, stacks, {}}, clear);
  }

  native::SnapshotInfo snapshot(c10::cuda::MempoolId_t pool) override {
    return take_snapshot(pool, true);
  }
#endif

  void attachAllocatorTraceTracker(native::AllocatorTraceTracker tracker) override {
    history_.add_tracker(std::move(tracker));
  }

  void recordAnnotation(const std::vector<std::pair<std::string, std::string>>& fields) override {
    if (!history_.is_enabled()) return;
    Annotation annotation(current_device(), c10::getApproximateTime());
    for (const auto& [key, value] : fields) annotation.recordUserMetadata(key, value);
    history_.annotate(std::move(annotation));
  }

  void pushCompileContext(std::string& context) override {
    if (history_.is_enabled()) Labels::of_this_thread().push_compile_context(context);
  }

  void popCompileContext() override {
    if (Labels::current() != nullptr) Labels::of_this_thread().pop_compile_context();
  }

#if CAULK_TORCH_MINOR >= 10
  void setUserMetadata(const std::string& metadata) override {
    Labels::of_this_thread().set_metadata(metadata);
  }
  std::string getUserMetadata() override { return Labels::of_this_thread().metadata(); }
#endif

#if CAULK_TORCH_MINOR >= 12
  Context getContextForPointer(const void* pointer) override {
    return history_.holder_of(raw(address_of(pointer)));
  }
#endif

#if CAULK_TORCH_MINOR >= 14
  bool supportsUserMetadata() override { return true; }
#endif

 private:
  native::SnapshotInfo take_snapshot(MempoolId pool, bool with_events) {
    native::SnapshotInfo snapshot{};
    if (with_events) {
      snapshot.device_traces.resize(static_cast<std::size_t>(c10::cuda::device_count()));
      snapshot.external_annotations = history_.annotations();
    }
    for_each_gpu([&](Gpu& each) { add_to_snapshot(snapshot, each, history_, pool, with_events); });
    const auto to_nanoseconds = clock_.makeConverter();
    for (std::vector<TraceEntry>& entries : snapshot.device_traces)
      convert_times(entries, to_nanoseconds);
    convert_times(snapshot.external_annotations, to_nanoseconds);

    snapshot.config_metadata.max_split_size = kUnlimited;
    snapshot.config_metadata.roundup_power2_divisions.resize(16);
    snapshot.config_metadata.expandable_segments =
        any_gpu([](Gpu& each) { return each.allocator.backing().kind == BackingKind::kPages; });
    return snapshot;
  }

  c10::ApproximateClockToUnixTimeConverter clock_;
};

}  // namespace caulk::torch

// PyTorch's headers, and every way in which its versions differ. No other file asks for the
// version.
//
// The adapter is compiled against the installed PyTorch, whose allocator interface changes in most
// releases. CAULK_TORCH_MINOR is the x of 2.x. The adapter has each method in every form that it
// has had, and the macros below mark the forms that this version must have as overrides.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace caulk::torch {

namespace native = c10::cuda::CUDACachingAllocator;
using Context = std::shared_ptr<c10::GatheredContext>;
using PluggableAllocator = ::torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator;
using c10::CachingDeviceAllocator::DeviceStats;
using Annotation = decltype(native::SnapshotInfo::external_annotations)::value_type;
using native::RecordContext;
using native::TraceEntry;

// Older versions have no such field.
template <typename Segment>
void set_registration_counter(Segment& segment, int counter) {
  if constexpr (requires { segment.registration_counter; }) segment.registration_counter = counter;
}

#if CAULK_TORCH_MINOR >= 10
#define CAULK_OVERRIDE_SINCE_2_10 override
inline void set_user_metadata(TraceEntry& entry, const std::string& text) {
  entry.user_metadata_ = text;
}
#else
#define CAULK_OVERRIDE_SINCE_2_10
inline void set_user_metadata(TraceEntry& /*entry*/, const std::string& /*text*/) {}
#endif

#if CAULK_TORCH_MINOR >= 11
#define CAULK_OVERRIDE_SINCE_2_11 override
#define CAULK_OVERRIDE_BEFORE_2_11
using SourceAllocator = std::shared_ptr<native::CUDAAllocator>;
inline std::vector<TraceEntry::Action> actions_named(const std::vector<std::string>& names) {
  std::vector<TraceEntry::Action> actions;
  actions.reserve(names.size());
  for (const std::string& name : names) {
    actions.push_back(c10::CachingDeviceAllocator::parseTraceEntryAction(name));
  }
  return actions;
}
#else
#define CAULK_OVERRIDE_SINCE_2_11
#define CAULK_OVERRIDE_BEFORE_2_11 override
using SourceAllocator = native::CUDAAllocator*;
inline std::vector<TraceEntry::Action> actions_named(const std::vector<std::string>& /*names*/) {
  return {};
}
#endif

#if CAULK_TORCH_MINOR >= 12
#define CAULK_OVERRIDE_SINCE_2_12 override
using native::OomRejectionObserver;
#else
#define CAULK_OVERRIDE_SINCE_2_12
using OomRejectionObserver = std::nullptr_t;
#endif

#if CAULK_TORCH_MINOR >= 13
#define CAULK_OVERRIDE_SINCE_2_13 override
#else
#define CAULK_OVERRIDE_SINCE_2_13
#endif

#if CAULK_TORCH_MINOR >= 14
#define CAULK_OVERRIDE_SINCE_2_14 override
inline constexpr TraceEntry::Action kAnnotate = TraceEntry::ANNOTATE;
#else
#define CAULK_OVERRIDE_SINCE_2_14
// Nothing asks for an annotation before 2.14.
inline constexpr TraceEntry::Action kAnnotate = TraceEntry::SNAPSHOT;
#endif

}  // namespace caulk::torch

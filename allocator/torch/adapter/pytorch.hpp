// PyTorch's headers, and the names that the adapter uses from them.
//
// The adapter is compiled against the installed PyTorch, whose allocator interface changes in most
// releases. CAULK_TORCH_MINOR is the x of 2.x.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include <memory>

namespace caulk::torch {

namespace native = c10::cuda::CUDACachingAllocator;
using Context = std::shared_ptr<c10::GatheredContext>;
using PluggableAllocator = ::torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator;
using c10::CachingDeviceAllocator::DeviceStats;
using Annotation = decltype(native::SnapshotInfo::external_annotations)::value_type;
using native::RecordContext;
using native::TraceEntry;

}  // namespace caulk::torch

// Trace trackers for test_history.py, since Python cannot attach one.
#include <c10/cuda/CUDACachingAllocator.h>

#include <stdexcept>

namespace native = c10::cuda::CUDACachingAllocator;

// The first throws at every event, and the second adds one to `events`.
extern "C" void attach_trackers(int* events) {
  native::attachAllocatorTraceTracker(
      [](const native::TraceEntry&) { throw std::runtime_error("a faulty tracker"); });
  native::attachAllocatorTraceTracker([events](const native::TraceEntry&) { ++*events; });
}

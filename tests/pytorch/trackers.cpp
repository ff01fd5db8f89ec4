// What PyTorch's NCCL group does with an allocator, and Python cannot.
#include <c10/cuda/CUDACachingAllocator.h>

#include <cstdint>
#include <map>
#include <stdexcept>

namespace native = c10::cuda::CUDACachingAllocator;

// The first throws at every event, and the second adds one to `events`.
extern "C" void attach_trackers(int* events) {
  native::attachAllocatorTraceTracker(
      [](const native::TraceEntry&) { throw std::runtime_error("a faulty tracker"); });
  native::attachAllocatorTraceTracker([events](const native::TraceEntry&) { ++*events; });
}

// Older versions have no counter.
template <typename Segment>
static int counter_of(const Segment& segment) {
  if constexpr (requires { segment.registration_counter; }) return segment.registration_counter;
  return -1;
}

// Writes the sizes of a pool's segments by their counters, and returns how many have a valid one.
extern "C" int list_as_nccl_does(std::uint64_t graph, std::uint64_t user, std::size_t* sizes) {
  std::map<int, std::size_t> by_counter;
  for (const auto& segment : native::snapshot({graph, user}).segments) {
    if (counter_of(segment) >= 0) by_counter[counter_of(segment)] = segment.total_size;
  }
  for (const auto& [counter, size] : by_counter) *sizes++ = size;
  return static_cast<int>(by_counter.size());
}

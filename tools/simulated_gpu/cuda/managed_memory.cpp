#include "tools/simulated_gpu/cuda/managed_memory.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "tools/simulated_gpu/cuda/machine.hpp"

namespace caulk::simulated_gpu {

ManagedMemory& ManagedMemory::get() {
  static auto* const memory = new ManagedMemory;
  return *memory;
}

Address ManagedMemory::allocate(std::size_t size, int gpu) {
  void* const pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) refuse(DriverError::kOutOfMemoryResult);
  const Address start = address_of(pages);
  const std::lock_guard lock(mutex_);
  by_start_[start] = {{start, start + size}, gpu};
  Use& use = use_by_gpu_[gpu];
  use.now += size;
  use.peak = std::max(use.peak, use.now);
  return start;
}

bool ManagedMemory::free(Address start) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_start_.extract(start);
  if (entry.empty()) return false;
  const std::size_t size = entry.mapped().extent.size();
  use_by_gpu_[entry.mapped().gpu].now -= size;
  munmap(pointer_to(start), size);
  return true;
}

std::optional<ManagedMemory::Range> ManagedMemory::range_at(Address address) const {
  const std::lock_guard lock(mutex_);
  const auto above = by_start_.upper_bound(address);
  if (above == by_start_.begin()) return std::nullopt;
  const Range& range = std::prev(above)->second;
  return address < range.extent.end ? std::optional(range) : std::nullopt;
}

std::size_t ManagedMemory::peak(int gpu) const {
  const std::lock_guard lock(mutex_);
  const auto use = use_by_gpu_.find(gpu);
  return use != use_by_gpu_.end() ? use->second.peak : 0;
}

}  // namespace caulk::simulated_gpu

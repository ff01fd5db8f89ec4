// Sorts with Thrust. The vector and the sort's temporary storage both come from Caulk.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <algorithm>
#include <caulk/sizes.hpp>
#include <caulk/thrust_allocator.hpp>
#include <iostream>
#include <random>
#include <vector>

int main() try {
  std::vector<unsigned> keys(1 << 22);
  std::generate(keys.begin(), keys.end(), std::mt19937(std::random_device()()));

  caulk::Allocator& allocator = caulk::device_allocator(0);
  const caulk::MemoryResource resource(allocator);
  const caulk::ThrustAllocator<unsigned> memory(resource);

  std::vector<unsigned> sorted(keys.size());
  {
    thrust::device_vector<unsigned, caulk::ThrustAllocator<unsigned>> on_gpu(keys.begin(),
                                                                             keys.end(), memory);
    thrust::sort(thrust::cuda::par(memory), on_gpu.begin(), on_gpu.end());
    thrust::copy(on_gpu.begin(), on_gpu.end(), sorted.begin());
  }
  const caulk::Stats stats = allocator.stats();
  std::cout << stats.allocations << " blocks, " << caulk::format_size(stats.allocated.peak)
            << " at the peak, " << caulk::format_size(stats.allocated.current) << " now\n";

  std::sort(keys.begin(), keys.end());
  std::cout << (sorted == keys ? "the keys are sorted\n" : "the keys are wrong\n");
  return sorted == keys ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}

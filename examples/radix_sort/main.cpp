// Sorts keys with CUB, taking all device memory from Caulk, CUB's temporary storage included.
#include <algorithm>
#include <caulk/allocator.hpp>
#include <caulk/sizes.hpp>
#include <iostream>
#include <random>
#include <stdexcept>
#include <vector>

#include "sort_keys.hpp"

namespace {

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

std::vector<std::uint32_t> sort_on_gpu(caulk::Allocator& allocator, std::vector<std::uint32_t> keys,
                                       cudaStream_t stream) {
  const auto count = static_cast<int>(keys.size());
  const std::size_t size = keys.size() * sizeof(std::uint32_t);
  auto* const input = static_cast<std::uint32_t*>(allocator.allocate(size, stream));
  auto* const output = static_cast<std::uint32_t*>(allocator.allocate(size, stream));
  check(cudaMemcpyAsync(input, keys.data(), size, cudaMemcpyHostToDevice, stream));

  std::size_t storage_size = 0;
  check(sort_keys(nullptr, storage_size, input, output, count, stream));
  void* const storage = allocator.allocate(storage_size, stream);
  check(sort_keys(storage, storage_size, input, output, count, stream));
  check(cudaMemcpyAsync(keys.data(), output, size, cudaMemcpyDeviceToHost, stream));

  // Frees are ordered on the stream, so they need not wait for the sort.
  allocator.deallocate(storage);
  allocator.deallocate(output);
  allocator.deallocate(input);
  check(cudaStreamSynchronize(stream));
  std::cout << "temporary storage: " << caulk::format_size(storage_size)
            << ", reserved: " << caulk::format_size(allocator.stats().reserved.current) << '\n';
  return keys;
}

}  // namespace

int main() try {
  std::vector<std::uint32_t> keys(1 << 22);
  std::ranges::generate(keys, std::mt19937(std::random_device()()));

  caulk::Allocator& allocator = caulk::device_allocator(0);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  const std::vector<std::uint32_t> sorted = sort_on_gpu(allocator, keys, stream);
  allocator.retire_stream(stream);
  check(cudaStreamDestroy(stream));

  std::ranges::sort(keys);
  std::cout << (sorted == keys ? "the keys are sorted\n" : "the keys are wrong\n");
  return sorted == keys ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}

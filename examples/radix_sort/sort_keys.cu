#include <cub/device/device_radix_sort.cuh>

#include "sort_keys.hpp"

cudaError_t sort_keys(void* storage, std::size_t& storage_size, const std::uint32_t* keys,
                      std::uint32_t* sorted, int count, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortKeys(storage, storage_size, keys, sorted, count, 0, 32, stream);
}

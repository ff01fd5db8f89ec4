#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

// cub::DeviceRadixSort::SortKeys. With null `storage`, it only sets `storage_size`.
cudaError_t sort_keys(void* storage, std::size_t& storage_size, const std::uint32_t* keys,
                      std::uint32_t* sorted, int count, cudaStream_t stream);

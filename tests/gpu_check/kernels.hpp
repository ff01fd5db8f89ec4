// Kernels that write and check a pattern, in which each word depends on the seed and its position.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace caulk::gpu_check {

using Counter = unsigned long long;  // NOLINT(google-runtime-int): what atomicAdd takes.

void launch_fill(void* block, std::size_t size, std::uint32_t seed, cudaStream_t stream);
// Adds the number of wrong words to `*mismatches`, which is device memory.
void launch_check(const void* block, std::size_t size, std::uint32_t seed, Counter* mismatches,
                  cudaStream_t stream);
// Keeps the stream busy, so that the host runs ahead of it.
void launch_delay(std::uint64_t microseconds, cudaStream_t stream);
// Fills through one address, then checks through another in a kernel that may start early, by
// programmatic dependent launch. Needs compute capability 9.0.
void launch_overlapped_pair(void* written, const void* read, std::size_t size, std::uint32_t seed,
                            Counter* mismatches, cudaStream_t stream);

}  // namespace caulk::gpu_check

#include "tests/gpu_check/kernels.hpp"

namespace caulk::gpu_check {
namespace {

constexpr unsigned kBlocks = 64;
constexpr unsigned kThreads = 256;

__device__ std::uint32_t word_for(std::uint32_t seed, std::size_t index) {
  return (seed * 0x9e3779b9U) ^ static_cast<std::uint32_t>(index * 0x85ebca6bU);
}

__device__ std::size_t first_index() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// The two dependency calls do nothing in an ordinary launch.
__global__ void fill(std::uint32_t* words, std::size_t count, std::uint32_t seed) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  for (std::size_t i = first_index(); i < count; i += kBlocks * kThreads)
    words[i] = word_for(seed, i);
}

__global__ void check(const std::uint32_t* words, std::size_t count, std::uint32_t seed,
                      Counter* mismatches) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  Counter wrong = 0;
  for (std::size_t i = first_index(); i < count; i += kBlocks * kThreads)
    wrong += words[i] != word_for(seed, i);
  if (wrong > 0) atomicAdd(mismatches, wrong);
}

__device__ std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void delay(std::uint64_t microseconds) {
  const std::uint64_t start = nanoseconds();
  while (nanoseconds() - start < microseconds * 1000) {
  }
}

}  // namespace

void launch_fill(void* block, std::size_t size, std::uint32_t seed, cudaStream_t stream) {
  fill<<<kBlocks, kThreads, 0, stream>>>(static_cast<std::uint32_t*>(block), size / 4, seed);
}

void launch_check(const void* block, std::size_t size, std::uint32_t seed, Counter* mismatches,
                  cudaStream_t stream) {
  check<<<kBlocks, kThreads, 0, stream>>>(static_cast<const std::uint32_t*>(block), size / 4, seed,
                                          mismatches);
}

void launch_delay(std::uint64_t microseconds, cudaStream_t stream) {
  delay<<<1, 1, 0, stream>>>(microseconds);
}

void launch_overlapped_pair(void* written, const void* read, std::size_t size, std::uint32_t seed,
                            Counter* mismatches, cudaStream_t stream) {
  launch_fill(written, size, seed, stream);
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{kBlocks, kThreads, 0, stream, &early, 1};
  cudaLaunchKernelEx(&config, check, static_cast<const std::uint32_t*>(read), size / 4, seed,
                     mismatches);
}

}  // namespace caulk::gpu_check

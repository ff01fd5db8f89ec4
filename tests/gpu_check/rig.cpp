#include "tests/gpu_check/rig.hpp"

#include <dlfcn.h>

namespace caulk::gpu_check {
namespace {

template <typename Result = void, typename... Args>
Result tell_double(const char* hook, Args... args) {
  void* const function = dlsym(RTLD_DEFAULT, hook);
  if (function == nullptr) return Result();
  return reinterpret_cast<Result (*)(int, Args...)>(function)(0, args...);
}

}  // namespace

bool is_on_double() { return dlsym(RTLD_DEFAULT, "caulk_double_hazards") != nullptr; }

Rig::Rig(std::size_t streams) : streams_(streams) {
  for (cudaStream_t& each : streams_) cuda(cudaStreamCreateWithFlags(&each, cudaStreamNonBlocking));
  cuda(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
  cuda(cudaMalloc(reinterpret_cast<void**>(&mismatches_), sizeof(Counter)));
  // A kernel's first launch loads it, which takes memory and waits for the device.
  launch_fill(mismatches_, 0, 0, nullptr);
  launch_check(mismatches_, 0, 0, mismatches_, nullptr);
  launch_delay(0, nullptr);
  take_mismatches();
}

Rig::~Rig() {
  cudaFree(mismatches_);
  cudaEventDestroy(event_);
  for (cudaStream_t each : streams_) cudaStreamDestroy(each);
}

Patterned Rig::allocate(Allocator& allocator, std::size_t size, cudaStream_t stream) {
  const Patterned block{allocator.allocate(size, stream), size, ++last_seed_, stream};
  launch_fill(block.pointer, size, block.seed, stream);
  tell_double("caulk_double_begin_block", block.pointer, size, stream);
  return block;
}

void Rig::check_on_other_stream(Allocator& allocator, const Patterned& block, cudaStream_t other) {
  cuda(cudaEventRecord(event_, block.stream));
  cuda(cudaStreamWaitEvent(other, event_, 0));
  launch_check(block.pointer, block.size, block.seed, mismatches_, other);
  tell_double("caulk_double_use_block", block.pointer, other);
  allocator.record_stream(block.pointer, other);
}

void Rig::check_and_free(Allocator& allocator, const Patterned& block) {
  launch_check(block.pointer, block.size, block.seed, mismatches_, block.stream);
  tell_double("caulk_double_end_block", block.pointer);
  allocator.deallocate(block.pointer);
}

Counter Rig::take_mismatches() {
  cuda(cudaGetLastError());
  cuda(cudaDeviceSynchronize());
  Counter count = 0;
  cuda(cudaMemcpy(&count, mismatches_, sizeof count, cudaMemcpyDeviceToHost));
  cuda(cudaMemset(mismatches_, 0, sizeof count));
  cuda(cudaDeviceSynchronize());
  return count;
}

void Rig::require_intact() {
  const Counter wrong = take_mismatches();
  require(wrong == 0, std::to_string(wrong) + " words were overwritten");
  require(tell_double<std::uint64_t>("caulk_double_hazards") == 0, "the double saw a hazard");
}

}  // namespace caulk::gpu_check

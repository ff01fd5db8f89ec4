#include "tools/simulated_gpu/cuda/hooks.hpp"

#include <cstdio>

#include "tools/simulated_gpu/cuda/gaps.hpp"
#include "tools/simulated_gpu/cuda/machine.hpp"
#include "tools/simulated_gpu/cuda/managed_memory.hpp"

using namespace caulk;  // NOLINT(google-build-using-namespace): the functions are global.
using namespace caulk::simulated_gpu;  // NOLINT(google-build-using-namespace)

namespace {

DriverCall call_named(std::string_view name) {
  for (std::size_t kind = 0; kind < kDriverCallKinds; ++kind) {
    if (name_of(static_cast<DriverCall>(kind)) == name) return static_cast<DriverCall>(kind);
  }
  throw std::invalid_argument("the simulated GPU does not count " + std::string(name));
}

// Not a thread_local string, which would be gone by the time that exit handlers ask.
const char* kept_in(std::string*& slot, std::string text) {
  if (slot == nullptr) slot = new std::string;
  return (*slot = std::move(text)).c_str();
}

}  // namespace

CAULK_CUDA_API void caulk_simulated_gpu_note_guards() { Machine::note_guards(); }

CAULK_CUDA_API uint64_t caulk_simulated_gpu_peak(int device) {
  const bool exists = Machine::has_started() && device >= 0 && device < Machine::get().count();
  return exists ? gpu(device).report().peak_used : 0;
}

CAULK_CUDA_API uint64_t caulk_simulated_gpu_managed_peak(int device) {
  return ManagedMemory::get().peak(device);
}

CAULK_CUDA_API const char* caulk_simulated_gpu_uncounted() {
  thread_local std::string* text = nullptr;
  return kept_in(text, uncounted_memory());
}

CAULK_CUDA_API void caulk_simulated_gpu_begin_block(int device, void* block, size_t size,
                                                    CUstream_st* stream) {
  gpu(device).begin_block(address_of(block), size, stream);
}

CAULK_CUDA_API void caulk_simulated_gpu_use_block(int device, void* block, CUstream_st* stream) {
  gpu(device).use_block(address_of(block), stream);
}

CAULK_CUDA_API void caulk_simulated_gpu_end_block(int device, void* block) {
  gpu(device).end_block(address_of(block));
}

CAULK_CUDA_API uint64_t caulk_simulated_gpu_hazards(int device) {
  const DeviceReport report = gpu(device).report();
  if (report.total_hazards() > 0) std::fprintf(stderr, "hazard: %s\n", report.first_hazard.c_str());
  return report.total_hazards();
}

CAULK_CUDA_API uint64_t caulk_simulated_gpu_hazards_of(int device, int kind) {
  return gpu(device).report().count(static_cast<Hazard>(kind));
}

CAULK_CUDA_API uint64_t caulk_simulated_gpu_calls(int device, const char* name) {
  return gpu(device).report().count(call_named(name));
}

CAULK_CUDA_API void caulk_simulated_gpu_fail(int device, const char* name, uint64_t skip) {
  gpu(device).inject_failure(call_named(name), skip, InjectedError::kUnknown);
}

CAULK_CUDA_API int caulk_simulated_gpu_can_access(int device, void* block, size_t size,
                                                  int accessor) {
  return gpu(device).can_access(address_of(block), size, accessor) ? 1 : 0;
}

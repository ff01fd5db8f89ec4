// The runtime API: looking up the driver's functions.
#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tools/simulated_gpu/cuda/gaps.hpp"
#include "tools/simulated_gpu/cuda/runtime/calls.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {
namespace {

// PyTorch insists on finding functions that it seldom calls. Each missing one gets a refusal of its
// own, since nothing else would tell which was called.
class MissingFunctions {
 public:
  static MissingFunctions& get() {
    static auto* const functions = new MissingFunctions;
    return *functions;
  }

  void* refusal_for(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto slot = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
    if (slot == names_.size() && slot < kNamed) names_.push_back(name);
    return reinterpret_cast<void*>(refusals(std::make_index_sequence<kNamed + 1>()).at(slot));
  }

 private:
  // PyTorch looks for about 20. Any beyond these share one more refusal, which has no name.
  static constexpr std::size_t kNamed = 64;

  int refuse_call(std::size_t slot) {
    const std::lock_guard lock(mutex_);
    note_unsupported("a function of the driver", slot < kNamed ? names_[slot] : "unnamed");
    return kNotSupported;
  }

  template <std::size_t... kSlots>
  static std::array<int (*)(), kNamed + 1> refusals(std::index_sequence<kSlots...>) {
    return {+[] { return get().refuse_call(kSlots); }...};
  }

  std::mutex mutex_;
  std::vector<std::string> names_;
};

cudaError_t find_entry_point(const char* symbol, void** function,
                             cudaDriverEntryPointQueryResult* status) {
  *function = find_driver_function(symbol);
  if (*function == nullptr) *function = MissingFunctions::get().refusal_for(symbol);
  if (status != nullptr) *status = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

}  // namespace

CAULK_CUDA_API cudaError_t
cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned, unsigned long long,
                                 cudaDriverEntryPointQueryResult* status) {
  return find_entry_point(symbol, function, status);
}

CAULK_CUDA_API cudaError_t cudaGetDriverEntryPoint(const char* symbol, void** function,
                                                   unsigned long long,
                                                   cudaDriverEntryPointQueryResult* status) {
  return find_entry_point(symbol, function, status);
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)

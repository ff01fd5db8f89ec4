// The driver's private interface, which nobody has described. NVIDIA's own runtime starts by asking
// for it, so this is where a program arrives that has passed by the simulated runtime: by a static
// copy of the real one, as in JAX and TensorFlow, or through a library that is not simulated.
#include <cuda.h>
#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "tools/simulated_gpu/cuda/gaps.hpp"
#include "tools/simulated_gpu/cuda/machine.hpp"

namespace caulk::simulated_gpu {
namespace {

std::string_view file_holding(const void* code) {
  Dl_info found{};
  return dladdr(code, &found) != 0 ? found.dli_fname : "";
}

// As in "libcurand" or "cub".
std::string_view short_name_of(std::string_view file) {
  file.remove_prefix(file.rfind('/') + 1);
  return file.substr(0, file.find('.'));
}

// Empty for a file that is in no package of Python's.
std::string_view package_of(std::string_view file) {
  constexpr std::string_view kPackages = "-packages/";
  const std::size_t found = file.rfind(kPackages);
  if (found == std::string_view::npos) return {};
  file.remove_prefix(found + kPackages.size());
  return file.substr(0, file.find_first_of("/."));
}

// The nearest package on the stack, other than those that only carry NVIDIA's libraries.
std::string_view calling_package() {
  // Deep enough to get out of any of those libraries.
  std::array<void*, 64> frames{};
  const auto depth = static_cast<std::size_t>(backtrace(frames.data(), frames.size()));
  for (const void* const frame : std::span(frames).first(depth)) {
    const std::string_view package = package_of(file_holding(frame));
    if (!package.empty() && package != "nvidia" && package != "cuda" && package != "caulk")
      return package;
  }
  return {};
}

}  // namespace

// NOLINTNEXTLINE(readability-*): the parameters are not named as in CUDA's headers.
CAULK_CUDA_API CUresult cuGetExportTable(const void**, const CUuuid*) {
  const std::string_view caller = short_name_of(file_holding(__builtin_return_address(0)));
  // The compilers only look for the driver's cache, and work as well without it.
  if (caller == "libnvrtc" || caller == "libnvJitLink") return CUDA_ERROR_NOT_SUPPORTED;
  std::string place = "in " + std::string(caller);
  if (const std::string_view package = calling_package(); !package.empty())
    place.append(", for ").append(package);
  note_unsupported("NVIDIA's own CUDA runtime", place);
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace caulk::simulated_gpu

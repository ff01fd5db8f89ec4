#include "allocator/device/cuda/cuda_driver.hpp"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"
#include "caulk/error.hpp"

namespace caulk::cuda {
namespace {

// The library stays loaded for good: its threads and exit handlers outlive any owner.
PFN_cuGetProcAddress_v12000 load_resolver() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw DriverError(CUDA_ERROR_NO_DEVICE,
                      absl::StrCat("cannot load the NVIDIA driver: ", dlerror()));
  }
  void* const resolver = dlsym(library, "cuGetProcAddress_v2");
  if (resolver == nullptr) {
    throw DriverError(CUDA_ERROR_NOT_SUPPORTED, "the NVIDIA driver is older than CUDA 12.0");
  }
  return reinterpret_cast<PFN_cuGetProcAddress_v12000>(resolver);
}

// Null if the driver lacks it, which it may still report as a success.
void* look_up(PFN_cuGetProcAddress_v12000 resolver, const char* name, int version) {
  void* function = nullptr;
  const CUresult result =
      resolver(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  return result == CUDA_SUCCESS ? function : nullptr;
}

void* resolve(PFN_cuGetProcAddress_v12000 resolver, const char* name, int version) {
  void* const function = look_up(resolver, name, version);
  if (function == nullptr) {
    throw DriverError(CUDA_ERROR_NOT_FOUND, absl::StrCat("the NVIDIA driver lacks ", name));
  }
  return function;
}

Driver load() {
  const PFN_cuGetProcAddress_v12000 resolver = load_resolver();
  Driver driver;
#define CAULK_RESOLVE_CALL(name, version) \
  driver.name = reinterpret_cast<PFN_##name##_v##version>(resolve(resolver, #name, version));
  CAULK_DRIVER_CALLS(CAULK_RESOLVE_CALL)
#undef CAULK_RESOLVE_CALL
  driver.cuCtxRecordEvent =
      reinterpret_cast<PFN_cuCtxRecordEvent_v12050>(look_up(resolver, "cuCtxRecordEvent", 12050));
  driver.check(driver.cuInit(0), "cuInit");
  return driver;
}

}  // namespace

const Driver& Driver::get() {
  static const Driver driver = load();
  return driver;
}

void* Driver::find(const char* name, int version) {
  return resolve(load_resolver(), name, version);
}

void Driver::check(CUresult result, const char* call) const {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  if (cuGetErrorString(result, &text) != CUDA_SUCCESS || text == nullptr) text = "unknown error";
  throw DriverError(result, absl::StrCat(call, " failed: ", text, " (", result, ")"));
}

}  // namespace caulk::cuda

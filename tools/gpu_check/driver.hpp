// The driver calls that the checks make beyond the allocator's own. There is no CUDA runtime here,
// so the program needs nothing but the driver.
#pragma once

#include "allocator/device/cuda/cuda_driver.hpp"

// Calls a driver function, in the signature that it has had since `version`. Throws DriverError
// unless it succeeds.
#define CAULK_DRIVER(name, version, ...)                                                        \
  [&] {                                                                                         \
    static const auto function =                                                                \
        reinterpret_cast<PFN_##name##_v##version>(::caulk::cuda::Driver::find(#name, version)); \
    ::caulk::cuda::Driver::get().check(function(__VA_ARGS__), #name);                           \
  }()

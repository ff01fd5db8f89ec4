// What the parts of cuDNN share.
#pragma once

#include <vector>

#include "tools/simulated_gpu/cuda/stubs.hpp"

namespace caulk::simulated_gpu {

// A workspace's size depends on the kernel that cuDNN picks, by heuristics that need the real card.
inline constexpr const char* kCudnnWorkspaces = "cuDNN's workspaces";

struct CudnnTensor {
  int type = 0;  // A cudnnDataType_t.
  std::vector<int> sizes;
  std::vector<int> strides;
};

}  // namespace caulk::simulated_gpu

// For an object whose settings are read back.
#define CUDNN_OBJECT(kind, Type)                        \
  CAULK_CUDA_API int cudnnCreate##kind(Type** object) { \
    *object = new Type;                                 \
    return 0;                                           \
  }                                                     \
  CAULK_CUDA_API int cudnnDestroy##kind(Type* object) { \
    delete object;                                      \
    return 0;                                           \
  }

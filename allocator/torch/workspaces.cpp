#include "allocator/torch/workspaces.hpp"

#include <string>
#include <string_view>

#include "allocator/torch/native_stack.hpp"

namespace caulk::torch {

// The functions that try cuDNN's plans are not exported. But a tensor reaches the allocator through
// one of ATen's that is, such as empty_cuda, and so does cuBLAS's workspace. Only a plan's
// workspace has none between the allocator and the convolution.
bool may_overflow() {
  // Over twice the frames from here to the convolution, in a build with no inlining.
  constexpr int kDepth = 64;
  const std::string function = innermost_function("_ZN2at", kDepth);
  const auto is_named = [&](std::string_view part) {
    return function.find(part) != std::string::npos;
  };
  return !is_named("cudnn_convolution") && !is_named("convolution_backward");
}

}  // namespace caulk::torch

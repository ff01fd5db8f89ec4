// cuDNN's handle, and the layers that have calls of their own, but for RNNs.
#include <algorithm>
#include <array>
#include <cstddef>

#include "tools/simulated_gpu/cuda/libraries/cudnn.hpp"

// NOLINTBEGIN(readability-identifier-naming): cuDNN's names.
namespace caulk::simulated_gpu {
namespace {

constexpr int kCudnnNotSupported = 3000;

struct CudnnHandle {
  void* stream = nullptr;
};

// A cudnnConvolutionFwdAlgoPerf_t, or its like for a gradient. It can do any convolution.
struct ConvolutionAlgorithm {
  int number = 1;
  int status = 0;
  float milliseconds = 1;
  std::size_t workspace = 0;
  int is_deterministic = 1;
  int math_type = 0;
  std::array<int, 3> reserved{};
};

int offer_algorithm(int* found, ConvolutionAlgorithm* algorithms) {
  note_uncounted(kCudnnWorkspaces);
  *found = 1;
  *algorithms = {};
  return 0;
}

}  // namespace

CUDNN_OBJECT(, CudnnHandle)

CAULK_CUDA_API int cudnnSetStream(CudnnHandle* handle, void* stream) {
  handle->stream = stream;
  return 0;
}

CAULK_CUDA_API int cudnnGetStream(const CudnnHandle* handle, void** stream) {
  *stream = handle->stream;
  return 0;
}

CAULK_CUDA_API const char* cudnnGetErrorString() { return kRefusal; }

CAULK_CUDA_API void cudnnGetLastErrorString(char* message, std::size_t room) {
  if (room > 0) *message = '\0';
}

CUDNN_OBJECT(TensorDescriptor, CudnnTensor)

CAULK_CUDA_API int cudnnSetTensorNdDescriptor(CudnnTensor* tensor, int type, int rank,
                                              const int* sizes, const int* strides) {
  *tensor = {type, {sizes, sizes + rank}, {strides, strides + rank}};
  return 0;
}

CAULK_CUDA_API int cudnnGetTensorNdDescriptor(const CudnnTensor* tensor, int room, int* type,
                                              int* rank, int* sizes, int* strides) {
  *type = tensor->type;
  *rank = static_cast<int>(tensor->sizes.size());
  std::copy_n(tensor->sizes.begin(), std::min(room, *rank), sizes);
  std::copy_n(tensor->strides.begin(), std::min(room, *rank), strides);
  return 0;
}

MAKES_HANDLE(cudnnCreateActivationDescriptor)
MAKES_HANDLE(cudnnCreateCTCLossDescriptor)
MAKES_HANDLE(cudnnCreateConvolutionDescriptor)
MAKES_HANDLE(cudnnCreateDropoutDescriptor)
MAKES_HANDLE(cudnnCreateFilterDescriptor)
MAKES_HANDLE(cudnnCreatePoolingDescriptor)
MAKES_HANDLE(cudnnCreateSpatialTransformerDescriptor)
SUCCEEDS(cudnnDestroyActivationDescriptor)
SUCCEEDS(cudnnDestroyCTCLossDescriptor)
SUCCEEDS(cudnnDestroyConvolutionDescriptor)
SUCCEEDS(cudnnDestroyDropoutDescriptor)
SUCCEEDS(cudnnDestroyFilterDescriptor)
SUCCEEDS(cudnnDestroyPoolingDescriptor)
SUCCEEDS(cudnnDestroySpatialTransformerDescriptor)
SUCCEEDS(cudnnRestoreDropoutDescriptor)
SUCCEEDS(cudnnSetActivationDescriptor)
SUCCEEDS(cudnnSetCTCLossDescriptorEx)
SUCCEEDS(cudnnSetCTCLossDescriptor_v9)
SUCCEEDS(cudnnSetConvolutionGroupCount)
SUCCEEDS(cudnnSetConvolutionMathType)
SUCCEEDS(cudnnSetConvolutionNdDescriptor)
SUCCEEDS(cudnnSetDropoutDescriptor)
SUCCEEDS(cudnnSetFilterNdDescriptor)
SUCCEEDS(cudnnSetPooling2dDescriptor)
SUCCEEDS(cudnnSetSpatialTransformerNdDescriptor)
// PyTorch asks only to word an error, and none arises here.
REFUSES(cudnnGetFilterNdDescriptor, "reading a filter's description back", kCudnnNotSupported)

SUCCEEDS(cudnnBatchNormalizationBackwardEx)
SUCCEEDS(cudnnBatchNormalizationForwardInference)
SUCCEEDS(cudnnBatchNormalizationForwardTrainingEx)
SUCCEEDS(cudnnCTCLoss)
SUCCEEDS(cudnnCTCLoss_v8)
SUCCEEDS(cudnnPoolingForward)
SUCCEEDS(cudnnSpatialTfGridGeneratorBackward)
SUCCEEDS(cudnnSpatialTfGridGeneratorForward)
SUCCEEDS(cudnnSpatialTfSamplerBackward)
SUCCEEDS(cudnnSpatialTfSamplerForward)
NEEDS_NO_MEMORY(cudnnDropoutGetStatesSize, 2, std::size_t, kCudnnWorkspaces)
NEEDS_NO_MEMORY(cudnnGetBatchNormalizationBackwardExWorkspaceSize, 11, std::size_t,
                kCudnnWorkspaces)
NEEDS_NO_MEMORY(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, 9, std::size_t,
                kCudnnWorkspaces)
NEEDS_NO_MEMORY(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, 6, std::size_t,
                kCudnnWorkspaces)
NEEDS_NO_MEMORY(cudnnGetCTCLossWorkspaceSize, 9, std::size_t, kCudnnWorkspaces)
NEEDS_NO_MEMORY(cudnnGetCTCLossWorkspaceSize_v8, 6, std::size_t, kCudnnWorkspaces)

// The calls by which PyTorch convolves, in place of a graph, under TORCH_CUDNN_V8_API_DISABLED=1.
#define CUDNN_CONVOLUTION(pass)                                                                    \
  SUCCEEDS(cudnnConvolution##pass)                                                                 \
  NEEDS_NO_MEMORY(cudnnGetConvolution##pass##WorkspaceSize, 7, std::size_t, kCudnnWorkspaces)      \
  CAULK_CUDA_API int cudnnGetConvolution##pass##Algorithm_v7(                                      \
      void*, void*, void*, void*, void*, int, int* found, ConvolutionAlgorithm* algorithms) {      \
    return offer_algorithm(found, algorithms);                                                     \
  }                                                                                                \
  CAULK_CUDA_API int cudnnFindConvolution##pass##AlgorithmEx(void*, void*, void*, void*, void*,    \
                                                             void*, void*, void*, int, int* found, \
                                                             ConvolutionAlgorithm* algorithms) {   \
    return offer_algorithm(found, algorithms);                                                     \
  }

CUDNN_CONVOLUTION(Forward)
CUDNN_CONVOLUTION(BackwardData)
CUDNN_CONVOLUTION(BackwardFilter)
SUCCEEDS(cudnnConvolutionBiasActivationForward)

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)

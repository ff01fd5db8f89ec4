// cuDNN's graphs, which PyTorch uses for convolutions and attention. Every graph has one engine,
// which has no knobs and needs no workspace. A test can give a workspace to the engines that do not
// come from the list of fall-backs.
//
// A real convolution's fastest plan often needs a copy of its operands, with the channels last. If
// there is no room PyTorch takes a leaner plan, so that size is only noted, for an answer's margin.
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "tools/simulated_gpu/cuda/high_water.hpp"
#include "tools/simulated_gpu/cuda/hooks.hpp"
#include "tools/simulated_gpu/cuda/libraries/cudnn.hpp"

// NOLINTBEGIN(readability-identifier-naming): cuDNN's names.
namespace caulk::simulated_gpu {
namespace {

// Values of cudnnBackendAttributeName_t.
enum GraphAttribute {
  kHeuristicMode = 200,
  kIntermediates = 301,
  kKnobChoices = 302,
  kPlanWorkspace = 402,
  kFirstOfConvolution = 700,
  kLastOfConvolution = 717,
  kEngineCount = 802,
  kTensorType = 901,
  kTensorSizes = 902,
  kKnobs = 1302,
  kNumericalNotes = 1303,
  kLayouts = 1304,
  kBehaviorNotes = 1305,
};

bool is_empty_list(int attribute) {
  switch (attribute) {
    case kIntermediates:
    case kKnobChoices:
    case kKnobs:
    case kNumericalNotes:
    case kLayouts:
    case kBehaviorNotes: return true;
    default: return false;
  }
}

// Values of cudnnBackendAttributeType_t. The types not listed are enumerations or have 32 bits.
enum GraphValueType {
  kHandleValue = 0,
  kBooleanValue = 2,
  kInt64Value = 3,
  kDoubleValue = 5,
  kPointerValue = 6,
  kDescriptorValue = 15,
  kCharValue = 24,
};

std::size_t bytes_to_fill(int type) {
  switch (type) {
    // The caller passes a descriptor of its own, for cuDNN to set up.
    case kDescriptorValue: return 0;
    case kBooleanValue:
    case kCharValue: return 1;
    case kHandleValue:
    case kInt64Value:
    case kDoubleValue:
    case kPointerValue: return sizeof(std::int64_t);
    default: return sizeof(std::int32_t);
  }
}

// Of a cudnnDataType_t that PyTorch convolves in.
std::size_t element_size_of(int type) {
  constexpr int kFloat = 0;
  constexpr int kDouble = 1;
  if (type == kDouble) return sizeof(double);
  return type == kFloat ? sizeof(float) : sizeof(std::uint16_t);
}

// Of any kind. Only a tensor has elements, and only a convolution has operands.
struct Descriptor {
  std::size_t element_size = 0;
  std::size_t elements = 1;
  std::size_t operand_bytes = 0;
};

HighWater largest_operands;
std::atomic<std::int64_t> best_plans_workspace{0};
// Whether the engines that this thread listed last were the fall-backs.
thread_local bool has_fallen_back = false;

}  // namespace

CAULK_CUDA_API void caulk_simulated_gpu_set_cudnn_workspace(std::size_t size) {
  best_plans_workspace = static_cast<std::int64_t>(size);
}

CAULK_CUDA_API std::uint64_t caulk_simulated_gpu_largest_convolution() {
  return largest_operands.mark();
}

CAULK_CUDA_API int cudnnBackendCreateDescriptor(int, Descriptor** descriptor) {
  *descriptor = new Descriptor;
  return 0;
}

CAULK_CUDA_API int cudnnBackendDestroyDescriptor(Descriptor* descriptor) {
  delete descriptor;
  return 0;
}

CAULK_CUDA_API int cudnnBackendFinalize(const Descriptor* descriptor) {
  largest_operands.reach(descriptor->operand_bytes);
  return 0;
}

SUCCEEDS_UNCOUNTED(cudnnBackendExecute, kCudnnWorkspaces)

CAULK_CUDA_API int cudnnBackendSetAttribute(Descriptor* descriptor, int attribute, int type,
                                            std::int64_t count, const void* values) {
  constexpr int kFallback = 2;  // Of cudnnBackendHeurMode_t.
  if (attribute == kHeuristicMode) has_fallen_back = *static_cast<const int*>(values) == kFallback;
  if (attribute == kTensorType)
    descriptor->element_size = element_size_of(*static_cast<const int*>(values));
  if (attribute == kTensorSizes) {
    const std::span sizes(static_cast<const std::size_t*>(values), static_cast<std::size_t>(count));
    for (const std::size_t size : sizes) descriptor->elements *= size;
  }
  if (type == kDescriptorValue && attribute >= kFirstOfConvolution &&
      attribute <= kLastOfConvolution) {
    const Descriptor& operand = **static_cast<const Descriptor* const*>(values);
    descriptor->operand_bytes += operand.elements * operand.element_size;
  }
  return 0;
}

CAULK_CUDA_API int cudnnBackendGetAttribute(void*, int attribute, int type, std::int64_t room,
                                            std::int64_t* count, void* values) {
  const bool is_empty = is_empty_list(attribute);
  if (count != nullptr) *count = is_empty ? 0 : 1;
  if (is_empty || room == 0 || values == nullptr) return 0;
  std::memset(values, 0, bytes_to_fill(type));
  if (attribute == kEngineCount) *static_cast<std::int64_t*>(values) = 1;
  if (attribute == kPlanWorkspace && !has_fallen_back)
    *static_cast<std::int64_t*>(values) = best_plans_workspace;
  return 0;
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)

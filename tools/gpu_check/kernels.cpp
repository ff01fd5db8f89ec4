#include "tools/gpu_check/kernels.hpp"

#include <array>
#include <string>

#include "absl/strings/str_replace.h"
#include "kernels_ptx.hpp"

namespace caulk::gpu_check {
namespace {

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 1;
  bool may_start_early = false;
};

// Enough threads to keep a large GPU's memory busy. Overlapped kernels must fit on it together.
Shape shape_for(bool overlaps) { return {overlaps ? 64U : 1024U, 256}; }

template <typename... Parameters>
void launch(CUfunction kernel, const Shape& shape, CUstream stream, Parameters... parameters) {
  std::array<void*, sizeof...(Parameters)> pointers = {&parameters...};
  CUlaunchAttribute early{};
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{
      shape.blocks, 1, 1, shape.threads, 1, 1, 0, stream, &early, shape.may_start_early ? 1U : 0U};
  CAULK_DRIVER(cuLaunchKernelEx, 11060, &config, kernel, pointers.data(), nullptr);
}

}  // namespace

Kernels::Kernels(bool overlaps) : overlaps_(overlaps) {
  const std::string text = overlaps ? ".version 7.8\n.target sm_90\n" +
                                          absl::StrReplaceAll(kKernelsPtx, {{"//sm_90", ""}})
                                    : std::string(".version 7.0\n.target sm_50\n") + kKernelsPtx;
  CUmodule module = nullptr;
  CAULK_DRIVER(cuModuleLoadData, 2000, &module, text.c_str());
  CAULK_DRIVER(cuModuleGetFunction, 2000, &fill_, module, "fill");
  CAULK_DRIVER(cuModuleGetFunction, 2000, &check_, module, "check");
  CAULK_DRIVER(cuModuleGetFunction, 2000, &delay_, module, "delay");
}

void Kernels::fill(const Patterned& block) const {
  launch(fill_, shape_for(overlaps_), block.stream, block.address, block.size / 4, block.seed);
}

void Kernels::check(const Patterned& block, Address mismatches, const Repeat& repeat) const {
  Shape shape = shape_for(overlaps_);
  shape.may_start_early = overlaps_;
  launch(check_, shape, block.stream, block.address, block.size / 4, block.seed, repeat.stride,
         repeat.blocks, repeat.blocks * repeat.passes, mismatches);
}

void Kernels::delay(std::chrono::nanoseconds time, CUstream stream) const {
  launch(delay_, Shape{}, stream, time.count());
}

}  // namespace caulk::gpu_check

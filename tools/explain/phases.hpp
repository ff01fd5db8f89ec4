// What a program was doing when it failed, from the traceback above the message.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace caulk::explain {

enum class Phase : std::uint8_t {
  // Ranks were sending each other pickled objects.
  kObjectExchange,
  kEvaluation,
  kOptimizer,
  kBackward,
  kGraphCapture,
  kPinningHostMemory,
  kLoadingModel,
  // Such as cuBLAS or NCCL, which take memory from the driver.
  kOtherLibrary,
};

// `context` is as in `Message`. The phases that tell the most come first.
std::vector<Phase> phases_in(const std::string& context);

}  // namespace caulk::explain

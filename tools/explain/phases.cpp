#include "tools/explain/phases.hpp"

#include <re2/re2.h>

#include <array>

namespace caulk::explain {

std::vector<Phase> phases_in(const std::string& context) {
  struct Sign {
    Phase phase;
    RE2 expression;
  };
  // The context has no spaces.
  static const std::array<Sign, 8> signs = {{
      {Phase::kObjectExchange, R"((all_gather|broadcast|gather|scatter)_object)"},
      {Phase::kEvaluation, R"((?i)\d,in(\w+_)?(val|eval|test|predict|infer))"},
      {Phase::kOptimizer, R"(torch/?optim/?|optimizer\.step\()"},
      {Phase::kBackward, R"(\.backward\(|run_backward)"},
      {Phase::kGraphCapture, R"(capture_(end|begin|model)|cuda\.graph\(|cudagraph)"},
      {Phase::kPinningHostMemory, "pin_memory"},
      {Phase::kLoadingModel,
       R"(load_state_dict|from_pretrained|torch\.load\(|,in_apply|,inconvert)"},
      {Phase::kOtherLibrary, R"((?i)cublasCreate|CU[A-Z]+_STATUS_ALLOC|nccl)"},
  }};
  std::vector<Phase> found;
  for (const Sign& sign : signs) {
    if (RE2::PartialMatch(context, sign.expression)) found.push_back(sign.phase);
  }
  return found;
}

}  // namespace caulk::explain

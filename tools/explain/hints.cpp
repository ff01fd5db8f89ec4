#include "tools/explain/hints.hpp"

#include <re2/re2.h>

#include <array>

namespace caulk::diagnose {

std::vector<std::string> hints_for(const Message& message) {
  struct Hint {
    RE2 sign;
    const char* advice;
  };
  // The context has no spaces.
  static const std::array<Hint, 8> hints = {{
      {RE2(R"((all_gather|broadcast|gather|scatter)_object)"),
       "It failed while ranks exchanged Python objects. An absurd size there means that they are "
       "out of step, and one read "
       "another's data as a length. Make every rank call the same collectives in the same order, "
       "after torch.cuda.set_device()."},
      {RE2(R"((?i)\d,in(\w+_)?(val|eval|test|predict|infer))"),
       "It failed in validation or inference. Run that under torch.no_grad(): model.eval() alone "
       "still keeps every activation."},
      {RE2(R"(torch/?optim/?|optimizer\.step\()"),
       "It failed in the optimizer, whose state does not shrink with the batch. Adam needs twice "
       "the weights: try an 8-bit "
       "optimizer, foreach=False, sharding or LoRA."},
      {RE2(R"(\.backward\(|run_backward)"),
       "It failed in the backward pass, where activations and gradients meet. Try activation "
       "checkpointing."},
      {RE2(R"(capture_(end|begin|model)|cuda\.graph\(|cudagraph)"),
       "It failed while capturing a CUDA graph, which needs memory of its own. Capture fewer "
       "sizes, or leave more free (in vLLM, "
       "lower gpu_memory_utilization)."},
      {RE2("pin_memory"),
       "It failed while pinning host memory, which is not the GPU's. Try pin_memory=False, or "
       "fewer loader workers."},
      {RE2(R"(load_state_dict|from_pretrained|torch\.load\(|,in_apply|,inconvert)"),
       "It failed while loading the model, so the batch size does not matter. Load with "
       "map_location=\"cpu\", in half precision, or quantised."},
      {RE2(R"((?i)cublasCreate|CU[A-Z]+_STATUS_ALLOC|nccl)"),
       "A library outside PyTorch's allocator needed memory. Check that every rank uses its own "
       "GPU, and leave about 1 GiB free."},
  }};
  std::vector<std::string> found;
  for (const Hint& hint : hints) {
    if (RE2::PartialMatch(message.context, hint.sign)) found.emplace_back(hint.advice);
  }
  return found;
}

}  // namespace caulk::diagnose

// Advice that follows from what the program was doing.
#include "tools/report/explanation/parts.hpp"

namespace caulk::report::explanation {

std::string_view advice_for(explain::Phase phase) {
  using enum explain::Phase;
  switch (phase) {
    case kObjectExchange:
      return "It failed while ranks exchanged Python objects. An absurd size there means that they "
             "are out of step, and one read another's data as a length. Make every rank call the "
             "same collectives in the same order, after torch.cuda.set_device().";
    case kEvaluation:
      return "It failed in validation or inference. Run that under torch.no_grad(): model.eval() "
             "alone still keeps every activation.";
    case kOptimizer:
      return "It failed in the optimizer, whose state does not shrink with the batch. Adam needs "
             "twice the weights: try an 8-bit optimizer, foreach=False, sharding or LoRA.";
    case kBackward:
      return "It failed in the backward pass, where activations and gradients meet. Try activation "
             "checkpointing.";
    case kGraphCapture:
      return "It failed while capturing a CUDA graph, which needs memory of its own. Capture fewer "
             "sizes, or leave more free (in vLLM, lower gpu_memory_utilization).";
    case kPinningHostMemory:
      return "It failed while pinning host memory, which is not the GPU's. Try pin_memory=False, "
             "or fewer loader workers.";
    case kLoadingModel:
      return "It failed while loading the model, so the batch size does not matter. Load with "
             "map_location=\"cpu\", in half precision, or quantised.";
    case kOtherLibrary: break;
  }
  return "A library outside PyTorch's allocator needed memory. Check that every rank uses its own "
         "GPU, and leave about 1 GiB free.";
}

}  // namespace caulk::report::explanation

// Tells the simulated GPU of every block that libcaulk hands out, so that it can see hazards.
//
// No kernel runs there. So each block is taken to be in use on its own stream for its whole life,
// and on another stream from the moment of its `record_stream`.
#include "tests/block_feed.hpp"

#include "caulk/allocator.hpp"
#include "tools/simulated_gpu/cuda/hooks.hpp"

namespace caulk::testing {
namespace {

class BlockFeed final : public HistorySink {
 public:
  void record(const HistoryEvent& event) noexcept override {
    void* const block = pointer_to(event.address);
    switch (event.action) {
      case Action::kLive:
      case Action::kAllocate:
        return caulk_simulated_gpu_begin_block(event.device, block, event.size,
                                               event.handle.native());
      case Action::kRecordStream:
        return caulk_simulated_gpu_use_block(event.device, block, event.handle.native());
      case Action::kFree:
      case Action::kFreePending: return caulk_simulated_gpu_end_block(event.device, block);
      default: return;
    }
  }
};

}  // namespace
}  // namespace caulk::testing

void caulk_feed_blocks_to_simulated_gpu() {
  caulk::add_sink_to_all(std::make_shared<caulk::testing::BlockFeed>());
}

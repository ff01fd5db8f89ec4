// The models `cub` and `rmm-pool` beside the real allocators, which run on the simulated GPU.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "bench/subjects/subject.hpp"
#include "tools/generate/program.hpp"
#include "tools/generate/workloads.hpp"
#include "tools/replay/player.hpp"
#include "tools/simulated_gpu/cuda/hooks.hpp"

namespace caulk::testing {
namespace {

using trace::Op;

void random_requests(generate::Program& program, std::size_t steps) {
  generate::Blocks live;
  for (std::size_t i = 0; i < 1000 * steps; ++i) {
    const std::size_t size = program.between(1, std::size_t{1} << program.between(8, 26));
    live.push_back(program.allocate(size, program.between(0, 3) << 8));
    if (live.size() < 200) continue;
    std::swap(live[program.between(0, live.size() - 1)], live.back());
    program.free(live.back());
    live.pop_back();
  }
}

// Each phase leaves nothing live, and has fewer and larger blocks than the last.
void growing_phases(generate::Program& program, std::size_t steps) {
  for (std::size_t count = 4 * steps; count > 0; count /= 2) {
    generate::Blocks live(count);
    for (trace::BlockNumber& block : live)
      block = program.allocate(program.between(kGiB / 2, kGiB) / count);
    program.free(live);
  }
}

std::vector<generate::Workload> all_workloads() {
  std::vector<generate::Workload> all = {{"random", "", random_requests},
                                         {"phases", "", growing_phases}};
  all.insert(all.end(), generate::workloads().begin(), generate::workloads().end());
  return all;
}

// The simulated GPU reads its capacity once, so each test needs its own process, as ctest gives it.
class Models : public ::testing::TestWithParam<generate::Workload> {
 protected:
  void use_card(std::size_t capacity) {
    setenv("CAULK_SIMULATED_GPU_CAPACITY", std::to_string(capacity).c_str(), 1);
    device_ = SimulatedDevice::create({.capacity = capacity});
  }
  std::size_t peak_times(double factor) const {
    return round_up(static_cast<std::size_t>(factor * static_cast<double>(trace_.peak_requested)),
                    2 * kMiB);
  }

  // Both devices lay out their segments alike, so equal decisions give equal addresses.
  void expect_same(const std::string& policy, bench::Subject& real, bool has_same_addresses) {
    const std::unique_ptr<replay::Policy> model = replay::parse_policy(policy).make(device_);
    replay::Player player(trace_, *device_, *model, {});
    std::vector<std::pair<void*, Op>> blocks(trace_.blocks);
    for (const Op& op : trace_.ops) {
      if (op.kind == Action::kAllocate) {
        CUstream_st* const stream = replay::stream_for(op.stream).native();
        void* const block = real.allocate(op.size, stream);
        ASSERT_EQ(player.play(op), block != nullptr) << "request " << op.block;
        if (block == nullptr) return;
        ASSERT_TRUE(!has_same_addresses || player.address_of(op.block) == address_of(block))
            << "request " << op.block;
        caulk_simulated_gpu_begin_block(0, block, op.size, stream);
        blocks[op.block] = {block, op};
      } else if (op.kind == Action::kFree) {
        const auto& [block, request] = blocks[op.block];
        player.play(op);
        caulk_simulated_gpu_end_block(0, block);
        real.free(block, request.size, replay::stream_for(request.stream).native());
      }
      ASSERT_EQ(device_->report().count(DriverCall::kSynchronizeDevice),
                caulk_simulated_gpu_calls(0, "cuMemFree"));
    }
  }

  trace::DeviceTrace trace_ = GetParam().make_trace(1, 8).devices.front();
  std::shared_ptr<SimulatedDevice> device_;
};

// The model packs small blocks into pages as the driver does, and the simulated GPU does not. What
// shows each hit and miss here is the count of cudaFree calls.
TEST_P(Models, CubByDefault) {
  use_card(kTiB);
  expect_same("cub", *bench::real_cub(std::nullopt), /*has_same_addresses=*/false);
}

TEST_P(Models, CubWithACap) {
  use_card(kTiB);
  expect_same("cub:bin_growth=2,min_bin=21,max_bin=28,max_cached=1GiB",
              *bench::real_cub({{2, 21, 28, kGiB}}), /*has_same_addresses=*/true);
}

TEST_P(Models, CubOnAFullCard) {
  use_card(peak_times(1.7));
  expect_same("cub:bin_growth=2,min_bin=21,max_bin=40,max_cached=1TiB",
              *bench::real_cub({{2, 21, 40, kTiB}}), /*has_same_addresses=*/true);
}

TEST_P(Models, RmmPool) {
  use_card(kTiB);
  expect_same("rmm-pool", *bench::real_rmm_pool(0, std::nullopt), /*has_same_addresses=*/true);
}

TEST_P(Models, RmmPoolOnAFullCard) {
  use_card(peak_times(1.1));
  expect_same("rmm-pool", *bench::real_rmm_pool(0, std::nullopt), /*has_same_addresses=*/true);
}

TEST_P(Models, RmmPoolWithAMaximum) {
  use_card(kTiB);
  expect_same(fmt::format("rmm-pool:maximum={}", peak_times(1.1)),
              *bench::real_rmm_pool(0, peak_times(1.1)), /*has_same_addresses=*/true);
}

TEST_P(Models, RmmPoolOfTheWholeCardOnOneStream) {
  for (Op& op : trace_.ops) op.stream = 0;
  use_card(peak_times(1.1));
  expect_same("rmm-pool:initial=100%", *bench::real_rmm_pool(peak_times(1.1), std::nullopt),
              /*has_same_addresses=*/true);
}

INSTANTIATE_TEST_SUITE_P(Workloads, Models, ::testing::ValuesIn(all_workloads()),
                         [](const auto& each) {
                           std::string name(each.param.name);
                           std::erase(name, '-');
                           return name;
                         });

}  // namespace
}  // namespace caulk::testing

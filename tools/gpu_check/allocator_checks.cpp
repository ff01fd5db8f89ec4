#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "caulk/sizes.hpp"
#include "tools/gpu_check/rig.hpp"

namespace caulk::gpu_check {

using namespace std::chrono_literals;

// Shows that the other checks could fail.
CheckResult find_a_planted_fault() {
  if (is_on_simulated_gpu()) throw Skipped("no kernel runs on the simulated GPU");
  Rig rig(1);
  const auto allocator = rig.make_allocator("");
  const Patterned block = rig.allocate(*allocator, 4 * kMiB, rig.stream(0));
  rig.kernels.fill({block.address, 400, block.seed + 1, block.stream});
  rig.check_and_free(*allocator, block);
  const std::uint64_t wrong = rig.take_mismatches();
  require(wrong == 100, fmt::format("100 words were changed, and {} were counted", wrong));
  return {"100 wrong words were counted"};
}

CheckResult start_with_pages() {
  Allocator allocator(gpu());
  const BackingInfo backing = allocator.backing();
  if (backing.kind != BackingKind::kPages) {
    throw Skipped("Caulk will use segments here: " + backing.fallback_reason);
  }
  int is_for_rdma = 0;
  CAULK_DRIVER(cuPointerGetAttribute, 4000, &is_for_rdma,
               CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
               raw(address_of(allocator.allocate(1))));
  return {fmt::format("they come in units of {}, and RDMA {} use them",
                      format_size(backing.page_size), is_for_rdma != 0 ? "can" : "cannot")};
}

CheckResult survive_pressure(const std::string& options) {
  constexpr std::size_t kLimit = 512 * kMiB;
  constexpr std::size_t kStreams = 4;
  constexpr int kRequests = 20000;
  need_free(kLimit);
  Rig rig(kStreams);
  const auto allocator = rig.make_allocator(fmt::format("{},limit={}", options, kLimit));
  std::mt19937_64 random(1);  // NOLINT(cert-*): the same run every time.
  std::vector<Patterned> live;

  const auto free_one = [&] {
    std::swap(live[random() % live.size()], live.back());
    if (random() % 4 == 0)
      rig.check_on_other_stream(*allocator, live.back(), rig.stream(random() % kStreams));
    rig.check_and_free(*allocator, live.back());
    live.pop_back();
  };
  for (int request = 0; request < kRequests; ++request) {
    CUstream stream = rig.stream(random() % kStreams);
    if (random() % 8 == 0) rig.kernels.delay(random() % 500 * 1us, stream);
    const auto size =
        static_cast<std::size_t>(std::exp2(std::uniform_real_distribution(9.0, 27.0)(random)));
    try {
      live.push_back(rig.allocate(*allocator, size, stream));
    } catch (const OutOfMemory&) {
      for (std::size_t count = live.size() / 3; count > 0; --count) free_one();
    }
    if (random() % 5 < 4 && !live.empty()) free_one();
    if (random() % 4000 == 0) allocator->empty_cache();
  }
  while (!live.empty()) free_one();

  rig.require_intact();
  allocator->check_invariants();
  const Stats stats = allocator->stats();
  require(stats.retries > stats.failures, "no request had to recover memory");
  return {fmt::format("{} blocks, {} retries, {} refusals", stats.allocations, stats.retries,
                      stats.failures)};
}

// One stream is still reading its block when the other takes the pages and writes to them.
CheckResult move_pages_behind_a_kernel() {
  constexpr std::size_t kSize = 256 * kMiB;
  constexpr std::size_t kRounds = 50;
  need_free(kSize);
  Rig rig(2);
  const auto allocator = rig.make_allocator(fmt::format("limit={}", kSize));
  for (std::size_t round = 0; round < kRounds; ++round) {
    const Patterned block = rig.allocate(*allocator, kSize, rig.stream(round % 2));
    rig.kernels.delay(5ms, block.stream);
    rig.check_and_free(*allocator, block);
  }
  rig.require_intact();
  const std::uint64_t retries = allocator->stats().retries;
  require(retries > 0, "no move had to wait for a busy stream");
  return {fmt::format("{} of {} moves waited for a busy stream", retries, kRounds - 1)};
}

// A stream is destroyed with no notice while its kernel reads a block, whose pages another stream
// then takes.
CheckResult outlive_streams() {
  constexpr std::size_t kSize = 256 * kMiB;
  constexpr std::size_t kRounds = 20;
  need_free(kSize);
  Rig rig(1);
  const auto allocator = rig.make_allocator(fmt::format("limit={}", kSize));
  for (std::size_t round = 0; round < kRounds; ++round) {
    const Patterned block = rig.allocate(*allocator, kSize, make_stream());
    rig.kernels.delay(5ms, block.stream);
    rig.check_and_free(*allocator, block);
    CAULK_DRIVER(cuStreamDestroy, 4000, block.stream);

    // The reader's stream only shares a block, and is gone before the free.
    const Patterned shared = rig.allocate(*allocator, kSize, rig.stream(0));
    CUstream reader = make_stream();
    rig.kernels.delay(5ms, reader);
    rig.check_on_other_stream(*allocator, shared, reader);
    const bool may_go_early = gpu()->can_record_all();
    if (may_go_early) CAULK_DRIVER(cuStreamDestroy, 4000, reader);
    rig.check_and_free(*allocator, shared);
    if (!may_go_early) CAULK_DRIVER(cuStreamDestroy, 4000, reader);
    rig.check_and_free(*allocator, rig.allocate(*allocator, kSize, rig.stream(0)));
  }
  rig.require_intact();
  return {fmt::format("the memory of {} destroyed streams served another", 2 * kRounds)};
}

CheckResult defragment_a_full_card() {
  constexpr std::size_t kBlock = 64 * kMiB;
  need_free(16 * kBlock);
  Rig rig(1);
  // A tenth is left for whoever else uses the GPU.
  const std::size_t count = gpu()->memory_info().free / 10 * 9 / kBlock;
  const auto allocator = rig.make_allocator(fmt::format("limit={}", count * kBlock));
  std::vector<Patterned> blocks(count);
  for (Patterned& block : blocks) block = rig.allocate(*allocator, kBlock, rig.stream(0));
  for (std::size_t i = 0; i < count; i += 2) rig.check_and_free(*allocator, blocks[i]);
  const std::size_t size = count / 2 * kBlock;
  rig.check_and_free(*allocator, rig.allocate(*allocator, size, rig.stream(0)));
  for (std::size_t i = 1; i < count; i += 2) rig.check_and_free(*allocator, blocks[i]);
  rig.require_intact();

  allocator->empty_cache();
  require(allocator->stats().reserved.current == 0, "empty_cache kept memory");
  return {fmt::format("it held {}, and served {} from its gaps", format_size(count * kBlock),
                      format_size(size))};
}

// Blocks of changing sizes pass among streams until their caches would have filled the card twice.
CheckResult leave_room_for_others() {
  constexpr std::size_t kStreams = 32;
  const std::size_t half_reserve = std::min(kGiB, gpu()->memory_info().total / 50) / 2;
  need_free(8 * half_reserve);
  Rig rig(kStreams);
  const auto allocator = rig.make_allocator("");
  const std::size_t room = gpu()->memory_info().free;
  for (std::size_t i = 0; i < 2 * kStreams; ++i) {
    const std::size_t size = round_up(room / 16 + i * room / 4099, 4);
    rig.check_and_free(*allocator, rig.allocate(*allocator, size, rig.stream(i % kStreams)));
  }
  rig.require_intact();
  const std::size_t left = gpu()->memory_info().free;
  const bool has_pages = allocator->backing().kind == BackingKind::kPages;
  require(left >= half_reserve || !has_pages, "it left only " + format_size(left));
  return {fmt::format("it held {}, and left {} free",
                      format_size(allocator->stats().reserved.current), format_size(left))};
}

CheckResult keep_a_graphs_memory() {
  constexpr std::size_t kSize = 64 * kMiB;
  constexpr int kReplays = 20;
  need_free(3 * kSize);
  Rig rig(2);
  for (const char* backing : {"segments", "pages"}) {
    const auto allocator =
        rig.make_allocator(fmt::format("graph_backing={},limit={}", backing, 3 * kSize));
    const PoolId pool = allocator->create_pool(PoolKind::kGraph);
    CUstream captured = rig.stream(0);
    allocator->begin_capture(pool, [&](Stream each) { return each == Stream(captured); });
    CAULK_DRIVER(cuStreamBeginCapture, 10010, captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
    rig.check_and_free(*allocator, rig.allocate(*allocator, kSize, captured));
    CUgraph graph = nullptr;
    CAULK_DRIVER(cuStreamEndCapture, 10000, captured, &graph);
    allocator->end_pool_scope(pool);
    CUgraphExec executable = nullptr;
    CAULK_DRIVER(cuGraphInstantiateWithFlags, 11040, &executable, graph, 0);

    for (int replay = 0; replay < kReplays; ++replay) {
      allocator->empty_cache();
      const Patterned rest = rig.allocate(*allocator, 2 * kSize, rig.stream(1));
      CAULK_DRIVER(cuGraphLaunch, 10000, executable, captured);
      rig.kernels.delay(1ms, rest.stream);
      rig.check_and_free(*allocator, rest);
    }
    rig.require_intact();
    require(allocator->stats().reserved.current == 3 * kSize, "the graph's memory was released");
  }
  return {
      fmt::format("segments and pages that came during a capture outlasted {} replays", kReplays)};
}

CheckResult let_a_peer_follow_moves() {
  constexpr std::size_t kSize = 64 * kMiB;
  int is_reachable = 0;
  if (cuda_device_count() > 1) CAULK_DRIVER(cuDeviceCanAccessPeer, 4000, &is_reachable, 1, 0);
  if (is_reachable == 0) throw Skipped("it needs two GPUs with peer access");

  Rig rig(2);
  const auto allocator = rig.make_allocator(fmt::format("limit={}", kSize));
  allocator->enable_peer_access(1);
  const std::shared_ptr<Device> peer = open_cuda_device(1);
  for (std::size_t round = 0; round < 4; ++round) {
    Patterned block = rig.allocate(*allocator, kSize, rig.stream(round % 2));
    gpu()->synchronize();
    block.seed += 1000;
    {
      const DeviceScope on_peer(*peer);
      Kernels(/*overlaps=*/false).fill({block.address, kSize, block.seed});
      peer->synchronize();
    }
    rig.check_and_free(*allocator, block);
  }
  rig.require_intact();
  return {"GPU 1 wrote to pages before and after they moved"};
}

}  // namespace caulk::gpu_check

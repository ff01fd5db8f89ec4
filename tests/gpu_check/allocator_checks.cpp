#include <fmt/format.h>

#include <cmath>
#include <random>
#include <set>
#include <utility>

#include "caulk/sizes.hpp"
#include "tests/gpu_check/checks.hpp"
#include "tests/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

Allocator make_allocator(const std::string& options) {
  return Allocator(open_cuda_device(0), Options::parse(options));
}

// Shows that the checks below could fail.
std::string finds_a_planted_fault() {
  if (is_on_double()) return "skipped: no kernel runs here";
  Rig rig(1);
  Allocator allocator = make_allocator("");
  const Patterned block = rig.allocate(allocator, kMiB, rig.stream(0));
  launch_fill(block.pointer, 400, block.seed + 1, block.stream);
  rig.check_and_free(allocator, block);
  require(rig.take_mismatches() == 100, "100 wrong words were not counted");
  return "100 wrong words were counted";
}

std::string starts_with_pages() {
  const BackingInfo backing = make_allocator("").backing();
  require(backing.kind == BackingKind::kPages, backing.fallback_reason);
  return "pages come in units of " + format_size(backing.page_size);
}

std::string survives_pressure(const std::string& options) {
  constexpr std::size_t kLimit = 512 * kMiB;
  constexpr std::size_t kStreams = 4;
  constexpr int kRequests = 20000;
  Rig rig(kStreams);
  Allocator allocator = make_allocator(fmt::format("{},limit={}", options, kLimit));
  std::mt19937_64 random(1);  // NOLINT(cert-*): the same run every time.
  std::vector<Patterned> live;
  std::set<std::uintptr_t> regions;

  const auto free_one = [&] {
    std::swap(live[random() % live.size()], live.back());
    if (random() % 4 == 0)
      rig.check_on_other_stream(allocator, live.back(), rig.stream(random() % kStreams));
    rig.check_and_free(allocator, live.back());
    live.pop_back();
  };
  for (int request = 0; request < kRequests; ++request) {
    cudaStream_t stream = rig.stream(random() % kStreams);
    if (random() % 8 == 0) launch_delay(random() % 500, stream);
    const auto size =
        static_cast<std::size_t>(std::exp2(std::uniform_real_distribution(9.0, 27.0)(random)));
    try {
      live.push_back(rig.allocate(allocator, size, stream));
      regions.insert(raw(address_of(live.back().pointer)) / (2 * kMiB));
    } catch (const OutOfMemory&) {
      for (std::size_t count = live.size() / 3; count > 0; --count) free_one();
    }
    if (random() % 5 < 4 && !live.empty()) free_one();
    if (random() % 4000 == 0) allocator.empty_cache();
  }
  while (!live.empty()) free_one();

  rig.require_intact();
  allocator.check_invariants();
  const Stats stats = allocator.stats();
  require(stats.retries > stats.failures, "no request had to recover memory");
  return fmt::format("{} blocks at addresses over {}, {} retries, {} refusals", stats.allocations,
                     format_size(regions.size() * 2 * kMiB), stats.retries, stats.failures);
}

// One stream is still reading its block when the other takes the pages and writes to them.
std::string moves_pages_behind_a_kernel() {
  constexpr std::size_t kSize = 256 * kMiB;
  constexpr std::size_t kRounds = 50;
  Rig rig(2);
  Allocator allocator = make_allocator(fmt::format("limit={}", kSize));
  for (std::size_t round = 0; round < kRounds; ++round) {
    const Patterned block = rig.allocate(allocator, kSize, rig.stream(round % 2));
    launch_delay(5000, block.stream);
    rig.check_and_free(allocator, block);
  }
  rig.require_intact();
  require(allocator.stats().retries > 0, "no move had to wait for a busy stream");
  return fmt::format("{} of {} moves waited for a busy stream", allocator.stats().retries,
                     kRounds - 1);
}

std::string fills_and_defragments_the_card() {
  Rig rig(1);
  Allocator allocator = make_allocator("");
  std::vector<Patterned> blocks;
  try {
    for (;;) blocks.push_back(rig.allocate(allocator, 64 * kMiB, rig.stream(0)));
  } catch (const OutOfMemory&) {
    require(blocks.size() >= 8, "the card has under 512 MiB free");
  }
  for (std::size_t i = 0; i < blocks.size(); i += 2) rig.check_and_free(allocator, blocks[i]);
  // A little is left for the driver's page tables.
  const std::size_t size = (blocks.size() / 2 - 2) * 64 * kMiB;
  rig.check_and_free(allocator, rig.allocate(allocator, size, rig.stream(0)));
  for (std::size_t i = 1; i < blocks.size(); i += 2) rig.check_and_free(allocator, blocks[i]);
  rig.require_intact();

  const std::size_t peak = allocator.stats().reserved.peak;
  allocator.empty_cache();
  require(allocator.stats().reserved.current == 0, "empty_cache kept memory");
  return fmt::format("held {}, and served {} from its gaps", format_size(peak), format_size(size));
}

// Blocks of changing sizes pass among streams until their caches have filled the card twice over.
std::string leaves_room_for_others() {
  constexpr std::size_t kStreams = 32;
  Rig rig(kStreams);
  Allocator allocator = make_allocator("");
  std::size_t free = 0;
  std::size_t total = 0;
  cuda(cudaMemGetInfo(&free, &total));
  for (std::size_t i = 0; i < 2 * kStreams; ++i) {
    const std::size_t size = round_up(free / 16 + i * free / 4099, 4);
    rig.check_and_free(allocator, rig.allocate(allocator, size, rig.stream(i % kStreams)));
  }
  rig.require_intact();
  cuda(cudaMemGetInfo(&free, &total));
  const std::size_t half_reserve = std::min(kGiB, total / 50) / 2;
  void* foreign = nullptr;
  cuda(cudaMalloc(&foreign, half_reserve));
  cuda(cudaFree(foreign));
  return fmt::format("held {}, and left {} free", format_size(allocator.stats().reserved.current),
                     format_size(free));
}

std::string keeps_a_graph_pool_pinned() {
  constexpr std::size_t kSize = 64 * kMiB;
  Rig rig(2);
  Allocator allocator = make_allocator(fmt::format("limit={}", 3 * kSize));
  const PoolId pool = allocator.create_pool(PoolKind::kGraph);
  cudaStream_t captured = rig.stream(0);

  allocator.begin_capture(pool, [&](Stream each) { return each == Stream(captured); });
  cuda(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  rig.check_and_free(allocator, rig.allocate(allocator, kSize, captured));
  cudaGraph_t graph = nullptr;
  cuda(cudaStreamEndCapture(captured, &graph));
  allocator.end_pool_scope(pool);
  cudaGraphExec_t executable = nullptr;
  cuda(cudaGraphInstantiate(&executable, graph, 0));

  for (int round = 0; round < 20; ++round) {
    allocator.empty_cache();
    const Patterned rest = rig.allocate(allocator, 2 * kSize, rig.stream(1));
    cuda(cudaGraphLaunch(executable, captured));
    launch_delay(1000, rest.stream);
    rig.check_and_free(allocator, rest);
  }
  rig.require_intact();
  require(allocator.stats().reserved.current == 3 * kSize, "the graph's memory was released");
  cuda(cudaGraphExecDestroy(executable));
  cuda(cudaGraphDestroy(graph));
  return "pages were mapped during capture, and outlasted 20 replays";
}

std::string lets_a_peer_follow_moves() {
  int count = 0;
  int is_reachable = 0;
  cuda(cudaGetDeviceCount(&count));
  if (count > 1) cuda(cudaDeviceCanAccessPeer(&is_reachable, 1, 0));
  if (is_reachable == 0) return "skipped: it needs two GPUs with peer access";

  constexpr std::size_t kSize = 64 * kMiB;
  Rig rig(2);
  Allocator allocator = make_allocator(fmt::format("limit={}", kSize));
  allocator.enable_peer_access(1);
  for (std::size_t round = 0; round < 4; ++round) {
    Patterned block = rig.allocate(allocator, kSize, rig.stream(round % 2));
    cuda(cudaDeviceSynchronize());
    cuda(cudaSetDevice(1));
    launch_fill(block.pointer, kSize, block.seed += 1000, nullptr);
    cuda(cudaDeviceSynchronize());
    cuda(cudaSetDevice(0));
    rig.check_and_free(allocator, block);
  }
  rig.require_intact();
  return "GPU 1 wrote to pages before and after they moved";
}

}  // namespace

std::vector<Check> allocator_checks() {
  return {{"a planted fault is found", finds_a_planted_fault},
          {"the start-up probe passes", starts_with_pages},
          {"segments under pressure", [] { return survives_pressure("backing=segments"); }},
          {"pages under pressure", [] { return survives_pressure("page_size=auto"); }},
          {"equal pages under pressure", [] { return survives_pressure("page_size=8MiB"); }},
          {"pages move behind running kernels", moves_pages_behind_a_kernel},
          {"a full, fragmented card", fills_and_defragments_the_card},
          {"room is left for others", leaves_room_for_others},
          {"graph capture", keeps_a_graph_pool_pinned},
          {"peer access", lets_a_peer_follow_moves}};
}

}  // namespace caulk::gpu_check

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "caulk/sizes.hpp"
#include "tools/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

constexpr std::size_t kAliasedPage = 2 * kMiB;

// One page in two reservations, as after a move from one arena to another.
std::array<Address, 2> map_aliases() {
  const PageHandle page = granted(gpu()->create_page(kAliasedPage));
  std::array<Address, 2> aliases{};
  for (Address& each : aliases) {
    each = gpu()->reserve_addresses(kAliasedPage);
    map_and_open(each, kAliasedPage, page);
  }
  return aliases;
}

// One reservation, in which pages that kernels read alternate with pages that come and go. So the
// two kinds share page tables at every level.
class Stripes {
 public:
  static constexpr std::size_t kRead = 30 * kMiB;
  static constexpr std::size_t kFresh = 2 * kMiB;
  static constexpr std::size_t kAliased = 32 * kMiB;
  static constexpr std::size_t kStride = kRead + kFresh + kAliased;

  Stripes(const Rig& rig, std::uint32_t count)
      : fresh_(count), start_(gpu()->reserve_addresses(count * kStride)) {
    for (std::uint32_t i = 0; i < count; ++i) {
      map_and_open(start_ + i * kStride, kRead, granted(gpu()->create_page(kRead)));
      rig.kernels.fill({start_ + i * kStride, kRead, i, rig.stream(0)});
    }
  }

  Address start() const { return start_; }

  // Returns the number of pages that it has mapped and unmapped.
  std::size_t churn() {
    for (std::size_t i = 0; i < fresh_.size(); ++i) {
      fresh_[i] = granted(gpu()->create_page(kFresh));
      map_and_open(gap(i), kFresh, fresh_[i]);
      map_and_open(gap(i) + kFresh, kAliased, aliased_);
    }
    for (std::size_t i = 0; i < fresh_.size(); ++i) {
      gpu()->unmap(gap(i), kFresh);
      gpu()->unmap(gap(i) + kFresh, kAliased);
      gpu()->release_page(fresh_[i]);
    }
    return 2 * fresh_.size();
  }

 private:
  Address gap(std::size_t index) const { return start_ + index * kStride + kRead; }

  std::vector<PageHandle> fresh_;
  const Address start_;
  const PageHandle aliased_ = granted(gpu()->create_page(kAliased));
};

}  // namespace

CheckResult remap_beside_long_kernels(std::chrono::seconds duration) {
  // Far more than any GPU's cache, and at most a quarter of what is free.
  constexpr std::size_t kMostStripes = 64;
  // About a tenth of a second on an H100, and under a display's watchdog on a slow card.
  constexpr std::uint32_t kPasses = 100;
  need_free(512 * kMiB);
  const Rig rig(1);
  const auto count = static_cast<std::uint32_t>(
      std::min(kMostStripes, gpu()->memory_info().free / 4 / Stripes::kRead));
  Stripes stripes(rig, count);
  const Event done = gpu()->create_event();

  const auto end = Clock::now() + (is_on_simulated_gpu() ? Clock::duration{} : duration);
  std::size_t remaps = 0;
  std::size_t bytes_read = 0;
  do {
    rig.check({stripes.start(), Stripes::kRead, 0, rig.stream(0)},
              {Stripes::kStride, count, kPasses});
    bytes_read += Stripes::kRead * count * kPasses;
    gpu()->record_event(done, rig.stream(0));
    do {
      remaps += stripes.churn();
    } while (Clock::now() < end && !gpu()->is_finished(done));
  } while (Clock::now() < end);
  rig.require_intact();
  return {fmt::format("kernels read {} aright while {} pages came and went",
                      format_size(bytes_read), remaps),
          {{"bytes_read", bytes_read}, {"remaps", remaps}}};
}

// Triton launches its kernels with the answer. Another alias of the page would be unmapped later.
CheckResult query_an_alias() {
  constexpr std::size_t kInside = 4096;
  for (const Address alias : map_aliases()) {
    for (const Address asked : {alias, alias + kInside}) {
      CUdeviceptr answer = 0;
      CAULK_DRIVER(cuPointerGetAttribute, 4000, &answer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                   raw(asked));
      require(answer == raw(asked),
              fmt::format("asked about {:#x}, the driver said {:#x}", raw(asked), answer));
    }
  }
  return {"each address of a page answers with itself"};
}

CheckResult overlap_kernels_across_aliases() {
  constexpr std::uint32_t kPairs = 10000;
  if (attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 9) {
    throw Skipped("it needs compute capability 9.0");
  }
  const Rig rig(1, /*overlaps_kernels=*/true);
  const std::array<Address, 2> aliases = map_aliases();
  for (std::uint32_t pair = 0; pair < kPairs; ++pair) {
    rig.kernels.fill({aliases.at(pair % 2), kAliasedPage, pair, rig.stream(0)});
    rig.check({aliases.at(1 - pair % 2), kAliasedPage, pair, rig.stream(0)});
  }
  rig.require_intact();
  return {
      fmt::format("two addresses of one page agreed in {} overlapped pairs of kernels", kPairs)};
}

CheckResult query_during_capture() {
  CUstream captured = make_stream();
  const Event event = gpu()->create_event();
  gpu()->record_event(event, make_stream());
  CAULK_DRIVER(cuStreamBeginCapture, 10010, captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
  {
    const DeviceScope relaxed(*gpu());
    gpu()->is_finished(event);
  }
  CUgraph graph = nullptr;
  CAULK_DRIVER(cuStreamEndCapture, 10000, captured, &graph);
  return {"a query in relaxed mode, which Caulk uses, leaves a capture whole"};
}

}  // namespace caulk::gpu_check

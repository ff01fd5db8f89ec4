#include "tools/replay/least_capacity.hpp"

namespace caulk::replay {

std::optional<LeastCapacity> find_least_capacity(const trace::DeviceTrace& trace,
                                                 const PolicySpec& policy, EmptyCache empty_cache) {
  constexpr std::size_t kStep = 2 * kMiB;
  constexpr std::size_t kLargestCard = 64 * kTiB;
  const auto fits = [&](std::size_t capacity) {
    return capacity >= trace.peak_requested &&
           replay(trace, policy, {capacity, empty_cache, /*watch_hazards=*/false}).fits();
  };

  std::size_t too_small = 0;
  std::size_t enough = kTiB;
  while (!fits(enough)) {
    if (enough == kLargestCard) return std::nullopt;
    too_small = enough;
    enough *= 2;
  }
  while (enough - too_small > kStep) {
    const std::size_t middle = (too_small + enough) / 2;
    (fits(middle) ? enough : too_small) = middle;
  }
  return LeastCapacity{enough, replay(trace, policy, {enough, empty_cache})};
}

}  // namespace caulk::replay

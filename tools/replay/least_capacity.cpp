#include "tools/replay/least_capacity.hpp"

#include "tools/trace/limits.hpp"

namespace caulk::replay {
namespace {

constexpr std::size_t kStep = 2 * kMiB;
constexpr std::size_t kLargestCard = 64 * kTiB;

std::size_t bisect(std::size_t too_small, std::size_t enough, std::size_t precision,
                   const std::function<bool(std::size_t)>& fits) {
  while (enough - too_small > precision) {
    const std::size_t middle = round_down((too_small + enough) / 2, kStep);
    (fits(middle) ? enough : too_small) = middle;
  }
  return enough;
}

}  // namespace

std::optional<LeastCapacity> find_least_capacity(const trace::DeviceTrace& trace,
                                                 const PolicySpec& policy, EmptyCache empty_cache,
                                                 bool watch_hazards) {
  // A replay that overflows into host memory does not count as fitting.
  const auto fits = [&](std::size_t capacity) {
    if (capacity < trace.peak_requested) return false;
    const Outcome outcome = replay(trace, policy, {capacity, empty_cache, /*watch_hazards=*/false});
    return outcome.fits() && outcome.peak_overflow == 0;
  };

  if (trace.peak_requested > trace::kMostLiveBytes) return std::nullopt;
  std::size_t too_small = 0;
  std::size_t enough = kTiB;
  while (!fits(enough)) {
    if (enough == kLargestCard) return std::nullopt;
    too_small = enough;
    enough *= 2;
  }
  enough = bisect(too_small, enough, kStep, fits);
  return LeastCapacity{enough, replay(trace, policy, {enough, empty_cache, watch_hazards})};
}

std::optional<std::size_t> estimate_least_capacity(std::size_t floor, std::size_t precision,
                                                   const std::function<bool(std::size_t)>& fits) {
  if (floor > trace::kMostLiveBytes) return std::nullopt;
  precision = round_up(std::max(precision, kStep), kStep);
  std::size_t too_small = round_down(std::max<std::size_t>(floor, 1) - 1, kStep);
  for (std::size_t stride = std::max(precision, round_up(floor / 64, kStep));
       too_small + stride <= kLargestCard; stride *= 3) {
    if (fits(too_small + stride)) return bisect(too_small, too_small + stride, precision, fits);
    too_small += stride;
  }
  return std::nullopt;
}

}  // namespace caulk::replay

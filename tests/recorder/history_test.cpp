// The flight recorder's ring of events and levels of steps, against plain lists.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "allocator/recorder/event_ring.hpp"
#include "allocator/recorder/step_levels.hpp"

namespace caulk::recorder {
namespace {

using Kept = std::vector<std::tuple<std::size_t, PoolName, std::string>>;

Kept contents_of(const EventRing& ring) {
  Kept kept;
  ring.for_each([&](const Event& event, const Context& context) {
    kept.emplace_back(event.size, context.pool, context.text);
  });
  return kept;
}

Kept last_of(const Kept& all, std::size_t count) {
  return {all.end() - static_cast<std::ptrdiff_t>(std::min(count, all.size())), all.end()};
}

TEST(EventRing, KeepsExactlyTheLatestEventsAndACopyStaysAsItWas) {
  for (const std::size_t capacity : {1UL, 5UL, 2047UL, 2048UL, 2049UL, 4096UL, 5000UL}) {
    std::mt19937 random(capacity);
    EventRing ring(capacity);
    Kept all;
    std::vector<std::pair<EventRing, Kept>> copies;
    for (std::size_t count = 1; count <= 10'000; ++count) {
      const auto& [size, pool, text] = all.emplace_back(
          count, PoolName(random() % 2, 0), random() % 3 == 0 ? std::to_string(count) : "");
      ring.add({.size = size, .time = {}}, {nullptr, pool, text});
      ASSERT_EQ(ring.has_wrapped(), count > capacity);
      if (count % 1024 <= 1) copies.emplace_back(ring, last_of(all, capacity));
    }
    for (const auto& [copy, expected] : copies) EXPECT_EQ(contents_of(copy), expected);
  }
}

TEST(StepLevels, CoverEveryStepOfARunOfAnyLength) {
  constexpr std::size_t kSteps = 2 * StepLevels::kMostLevels + 7;
  constexpr std::size_t kPeak = 1000;
  StepLevels steps;
  for (std::size_t step = 0; step < kSteps; ++step) {
    steps.add(kPeak);
    steps.remove(kPeak - 1);
    steps.end_step();
    if (step == 1) {
      EXPECT_EQ(steps.levels(), (std::vector<StepLevels::Level>{{0, kPeak}, {1, kPeak + 1}}));
    }
  }

  ASSERT_EQ(steps.steps_per_level(), 4);
  ASSERT_EQ(steps.levels().size(), kSteps / 4);
  for (std::size_t i = 0; i < kSteps / 4; ++i)
    ASSERT_EQ(steps.levels()[i], (StepLevels::Level{4 * i, 4 * i + 3 + kPeak}));
}

}  // namespace
}  // namespace caulk::recorder

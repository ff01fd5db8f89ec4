// Seconds for the fastest of three replays, without and with the watch for hazards.
// Usage: replay_speed TRACE POLICY [CAPACITY]
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "caulk/sizes.hpp"
#include "tools/replay/player.hpp"
#include "tools/trace/load.hpp"

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4)
    throw std::invalid_argument("usage: replay_speed TRACE POLICY [CAPACITY]");
  caulk::trace::Meter unwatched;
  const caulk::trace::Trace trace = caulk::trace::load(argv[1], unwatched);
  const caulk::replay::PolicySpec policy = caulk::replay::parse_policy(argv[2]);
  const std::size_t capacity = argc == 4 ? caulk::parse_size(argv[3]) : caulk::kUnlimited;
  for (const bool watches : {false, true}) {
    auto best = std::chrono::duration<double>::max();
    for (int round = 0; round < 3; ++round) {
      const auto start = std::chrono::steady_clock::now();
      caulk::replay::replay(trace.devices.at(0), policy,
                            {.capacity = capacity, .watch_hazards = watches});
      best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    fmt::print("{}\n", best.count());
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}

// Replays each sequence of requests once, however many ranks made it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "tools/replay/player.hpp"

namespace caulk::replay {

// The start of a trace, as a replay sees it: with no addresses, times, stacks or device number, and
// with streams known only by their order.
class Requests {
 public:
  Requests(const trace::DeviceTrace& trace, std::size_t most_ops);

 private:
  friend class SharedReplays;

  const trace::DeviceTrace& trace_;
  std::size_t most_ops_;
  std::size_t digest_;
};

// The part of an `Outcome` that like replays have in common.
struct Fit {
  bool fits = false;
  std::size_t peak_reserved = 0;
  std::size_t peak_overflow = 0;
  std::uint64_t churn_us = 0;
};

// Safe to call from several threads.
class SharedReplays {
 public:
  // As `replay` does it, but `requests` says where to stop. The answer may be that of an earlier
  // replay of like requests, on a card that made no difference. One that is under way is waited
  // for.
  Fit replay(const Requests& requests, const PolicySpec& policy, Conditions conditions);

 private:
  struct Entry {
    std::mutex mutex;
    // By the least capacity for which each holds, with the most.
    std::map<std::size_t, std::pair<std::size_t, Fit>> fits;
  };
  using Key = std::tuple<std::size_t, std::string, Conditions>;

  Entry& entry_for(Key key);

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

}  // namespace caulk::replay

// Plays a trace's ops through a policy, and tells the device what the program does with the blocks.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tools/replay/outcome.hpp"
#include "tools/replay/policy.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::replay {

enum class EmptyCache {
  // The calls that a trace states, but none that are only inferred.
  kRecorded,
  kKeep,
  kIgnore,
};

struct Conditions {
  std::size_t capacity = kUnlimited;
  EmptyCache empty_cache = EmptyCache::kRecorded;
  // Without the watch a replay is faster, and its other results do not change.
  bool watch_hazards = true;
  // The replay stops after this many ops.
  std::size_t most_ops = kUnlimited;
  // To find what the program needs, recorded limits do not apply, and a refusal that it survived
  // may be refused again.
  bool finds_need = false;
  // Makes the last request larger, if it is one that was refused.
  std::size_t added_to_last_request = 0;

  auto operator<=>(const Conditions&) const =
      default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

// A replay makes its own decisions on memory, and some ops change nothing or are in no trace.
constexpr bool is_played(Action kind) {
  using enum Action;
  return kind != kMemoryObtained && kind != kMemoryReleased && kind != kFreePending &&
         kind != kMark && kind != kOverflow && kind != kStart && kind != kLive && kind != kFreeDone;
}

// A recorded handle of 1 or 2 is no special stream in the replaying process.
Stream stream_for(std::uint64_t recorded);

// `nullopt` when out of memory. A request that no card could hold does not reach the policy.
std::optional<Address> ask(Policy& policy, const trace::Op& request);

class Player {
 public:
  Player(const trace::DeviceTrace& trace, SimulatedDevice& device, Policy& policy,
         const Conditions& conditions);

  // False once a request has failed.
  bool play(const trace::Op& op);
  void forget_failure() { failure_.reset(); }
  // For a block that the policy holds without having been asked for it.
  void adopt(const trace::Op& op, Address address);

  std::optional<Address> address_of(trace::BlockNumber block) const {
    return blocks_.at(block).address;
  }
  Outcome outcome() const;

 private:
  struct Held {
    std::optional<Address> address;
    std::size_t size = 0;
    Stream stream;
  };

  Held request(const trace::Op& op);
  void begin(const Held& block);
  void free(const Held& block);
  void record_stream(const Held& block, Stream stream);

  SimulatedDevice& device_;
  Policy& policy_;
  const Conditions conditions_;
  std::vector<Held> blocks_;
  std::size_t operations_ = 0;
  std::optional<Failure> failure_;
};

// A cold replay of the whole trace on a new device.
Outcome replay(const trace::DeviceTrace& trace, const PolicySpec& policy,
               const Conditions& conditions);

}  // namespace caulk::replay

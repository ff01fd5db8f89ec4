// The latest events of one GPU, at 32 bytes each.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "allocator/recorder/flight_recorder.hpp"
#include "caulk/history.hpp"

namespace caulk::recorder {

using Clock = std::chrono::steady_clock;

// What many events have in common.
struct Context {
  CUstream_st* stream = nullptr;
  PoolName pool;
  // A scope's name, or any other event's metadata.
  std::string_view text;

  bool operator==(const Context&) const = default;
};

struct Event {
  // For a refusal, the card's free memory.
  std::uintptr_t address = 0;
  std::size_t size = 0;
  Clock::time_point time;
  StackId stack = StackId::kEmpty;
  Action action = Action::kAllocate;
  bool is_pages : 1 = false;
  // For a `kMark`.
  bool ends_scope : 1 = false;
  // In its chunk. The ring sets it.
  std::uint16_t context = 0;
};
static_assert(sizeof(Event) == 32);

// A copy is cheap, since it shares all but the newest chunk, and later events do not change it.
class EventRing {
 public:
  explicit EventRing(std::size_t capacity) : capacity_(capacity) {}

  void add(Event event, const Context& context) {
    if (open_.events.size() == kEventsPerChunk) close_chunk();
    const bool is_as_before =
        !open_.events.empty() && open_.context_of(open_.events.back()) == context;
    event.context = is_as_before ? open_.events.back().context : index_of(context);
    open_.events.push_back(event);
    ++added_;
  }

  bool has_wrapped() const { return added_ > capacity_; }

  // Calls `visit(event, context)`, oldest first.
  template <typename Visit>
  void for_each(Visit visit) const {
    std::size_t excess = held() - std::min(held(), capacity_);
    const auto visit_chunk = [&](const Chunk& chunk) {
      const std::size_t first = std::min(excess, chunk.events.size());
      excess -= first;
      for (std::size_t i = first; i < chunk.events.size(); ++i)
        visit(chunk.events[i], chunk.context_of(chunk.events[i]));
    };
    for (const std::shared_ptr<const Chunk>& chunk : closed_) visit_chunk(*chunk);
    visit_chunk(open_);
  }

 private:
  // 64 KiB, which the host's allocator serves with no call to the kernel.
  static constexpr std::size_t kEventsPerChunk = 2048;

  using StoredContext = std::tuple<CUstream_st*, PoolName, std::string>;

  struct Chunk {
    std::vector<Event> events;
    std::vector<StoredContext> contexts;

    Context context_of(const Event& event) const {
      const auto& [stream, pool, text] = contexts[event.context];
      return {stream, pool, text};
    }
  };

  std::size_t held() const { return closed_.size() * kEventsPerChunk + open_.events.size(); }
  void close_chunk();
  std::uint16_t index_of(const Context& context);

  std::size_t capacity_;
  std::size_t added_ = 0;
  std::deque<std::shared_ptr<const Chunk>> closed_;
  Chunk open_;
  absl::flat_hash_map<StoredContext, std::uint16_t> open_contexts_;
};

}  // namespace caulk::recorder

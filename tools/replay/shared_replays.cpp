#include "tools/replay/shared_replays.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/hash/hash.h"

namespace caulk::replay {
namespace {

// A policy may go through its streams in the order of their handles. 0 stays the default stream.
absl::btree_map<std::uintptr_t, std::size_t> order_of_streams(std::span<const trace::Op> ops) {
  absl::btree_map<std::uintptr_t, std::size_t> order = {{0, 0}};
  for (const trace::Op& op : ops) {
    if (op.stream != 0 && is_played(op.kind)) order.try_emplace(stream_for(op.stream).handle());
  }
  std::size_t next = 0;
  for (auto& [handle, number] : order) number = next++;
  return order;
}

std::size_t digest_of(const trace::DeviceTrace& trace, std::size_t most_ops) {
  const auto ops = std::span(trace.ops).first(std::min(trace.ops.size(), most_ops));
  const auto streams = order_of_streams(ops);
  // A refusal is treated apart if it is the last op, and if the replay was to stop there.
  const bool ends_in_refusal = !ops.empty() && ops.back().kind == Action::kOutOfMemory;
  std::size_t digest = absl::HashOf(ends_in_refusal, ends_in_refusal && ops.size() == most_ops);
  for (const trace::Op& op : ops) {
    if (!is_played(op.kind)) continue;
    const std::size_t stream = op.stream != 0 ? streams.at(stream_for(op.stream).handle()) : 0;
    digest = absl::HashOf(digest, op.kind, op.block, op.size, stream, op.pool, op.pool_kind);
  }
  return digest;
}

}  // namespace

Requests::Requests(const trace::DeviceTrace& trace, std::size_t most_ops)
    : trace_(trace), most_ops_(most_ops), digest_(digest_of(trace, most_ops)) {}

Fit SharedReplays::replay(const Requests& requests, const PolicySpec& policy,
                          Conditions conditions) {
  const std::size_t capacity = conditions.capacity;
  // The digest stands for `most_ops`, since ranks count unlike numbers of ops that are not played.
  conditions.capacity = conditions.most_ops = 0;
  Entry& entry = entry_for({requests.digest_, policy.name, conditions});
  const std::lock_guard lock(entry.mutex);
  if (const auto above = entry.fits.upper_bound(capacity); above != entry.fits.begin()) {
    if (const auto& [most, fit] = std::prev(above)->second; capacity <= most) return fit;
  }

  conditions.capacity = capacity;
  conditions.most_ops = requests.most_ops_;
  const Outcome outcome = replay::replay(requests.trace_, policy, conditions);
  const Fit fit{outcome.fits(), outcome.peak_reserved, outcome.peak_overflow,
                outcome.device.churn_us};
  const auto [least, most] = outcome.like_capacities.value_or(Capacities{capacity, capacity});
  entry.fits[least] = {most, fit};
  return fit;
}

SharedReplays::Entry& SharedReplays::entry_for(Key key) {
  const std::lock_guard lock(mutex_);
  return entries_[std::move(key)];
}

}  // namespace caulk::replay

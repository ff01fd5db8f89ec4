// Holds one device's request against those of the others that run the same program.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/diagnose/history/evidence/run.hpp"
#include "tools/diagnose/history/findings/details.hpp"

namespace caulk::diagnose {

// The largest request of each stack, by its signature.
using LargestRequests = absl::flat_hash_map<std::size_t, std::size_t>;
LargestRequests largest_requests(const Run& run);

// A request that may be to blame for a device's peak.
struct SuspectRequest {
  std::size_t signature = 0;
  std::size_t size = 0;
  // All that was in use at the peak.
  std::size_t in_use = 0;
};

// What the other devices asked for where one asked for far more.
struct UsualRequest {
  std::size_t size = 0;
  // A few of those devices, with their largest request at that line.
  std::vector<std::pair<DeviceName, std::size_t>> examples{};
};

// Unset unless the request stands out.
using AskPeers = std::function<std::optional<UsualRequest>(const SuspectRequest&)>;

// A device's name and requests. The group that it joins points to it.
struct Peer {
  DeviceName name;
  const LargestRequests& requests;
};

// Devices whose snapshots are of one time.
class PeerGroup {
 public:
  explicit PeerGroup(std::span<const Peer* const> peers);

  // Unset unless the request stands out from those of the rest. `asker` must be of the group.
  std::optional<UsualRequest> compare(const Peer& asker, const SuspectRequest& suspect) const;

 private:
  struct AtOneStack {
    // Each device's largest, in ascending order.
    std::vector<std::size_t> sizes;
    std::vector<std::pair<const Peer*, std::size_t>> first_few;
  };

  absl::flat_hash_map<std::size_t, AtOneStack> by_signature_;
};

}  // namespace caulk::diagnose

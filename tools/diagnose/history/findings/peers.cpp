#include "tools/diagnose/history/findings/peers.hpp"

#include <algorithm>

#include "tools/diagnose/history/thresholds.hpp"
#include "tools/diagnose/moment/arithmetic.hpp"

namespace caulk::diagnose {
namespace {

// Enough to show that they agree.
constexpr std::size_t kMostPeersNamed = 4;

// `sizes` ascend, and `own` is one of at least two.
std::size_t median_without(const std::vector<std::size_t>& sizes, std::size_t own) {
  const std::size_t middle = (sizes.size() - 1) / 2;
  return sizes[middle] < own ? sizes[middle] : sizes[middle + 1];
}

}  // namespace

LargestRequests largest_requests(const Run& run) {
  std::vector<std::size_t> by_stack(run.sites.size());
  if (run.failure != nullptr) by_stack[index_of(run.failure->stack)] = run.request();
  for (const Allocation& block : run.blocks) {
    std::size_t& largest = by_stack[index_of(block.stack)];
    largest = std::max(largest, block.size);
  }
  LargestRequests by_signature;
  for (std::size_t i = 0; i < by_stack.size(); ++i) {
    if (by_stack[i] == 0) continue;
    std::size_t& largest = by_signature[run.sites[static_cast<trace::StackId>(i)].signature];
    largest = std::max(largest, by_stack[i]);
  }
  return by_signature;
}

PeerGroup::PeerGroup(std::span<const Peer* const> peers) {
  for (const Peer* const peer : peers) {
    for (const auto& [signature, size] : peer->requests) {
      AtOneStack& stack = by_signature_[signature];
      stack.sizes.push_back(size);
      // One more, since the asker may be among them.
      if (stack.first_few.size() <= kMostPeersNamed) stack.first_few.emplace_back(peer, size);
    }
  }
  for (auto& [signature, stack] : by_signature_) std::ranges::sort(stack.sizes);
}

std::optional<UsualRequest> PeerGroup::compare(const Peer& asker,
                                               const SuspectRequest& suspect) const {
  const auto found = by_signature_.find(suspect.signature);
  if (found == by_signature_.end()) return std::nullopt;
  const auto& [sizes, first_few] = found->second;
  // A recording that is replayed on a smaller card may not get as far as its suspect.
  const auto own = asker.requests.find(suspect.signature);
  const bool is_counted = own != asker.requests.end();
  if (is_counted && sizes.size() == 1) return std::nullopt;

  UsualRequest usual{is_counted ? median_without(sizes, own->second) : sizes[sizes.size() / 2]};
  if (ratio(suspect.size, usual.size) < thresholds::kSpikeFactor ||
      ratio(minus(suspect.size, usual.size), suspect.in_use) < thresholds::kRequestThatMatters)
    return std::nullopt;
  for (const auto& [peer, size] : first_few) {
    if (peer != &asker && usual.examples.size() < kMostPeersNamed)
      usual.examples.emplace_back(peer->name, size);
  }
  return usual;
}

}  // namespace caulk::diagnose

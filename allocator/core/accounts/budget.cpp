#include "allocator/core/accounts/budget.hpp"

namespace caulk::core {
namespace {

std::size_t size_of_card(Device& device) {
  const DeviceScope scope(device);
  return device.memory_info().total;
}

// Enough for a late cuBLAS handle, a module load and a few NCCL communicators, which take from tens
// to hundreds of MiB each. A small card cannot spare that much.
std::size_t reserve_on(std::size_t card) {
  constexpr std::size_t kCardsPerReserve = 50;
  return std::min(kGiB, round_down(card / kCardsPerReserve, 2 * kMiB));
}

}  // namespace

Budget::Budget(Device& device, const Ledger& ledger, const Options& options)
    : device_(device),
      ledger_(ledger),
      options_(options),
      card_(size_of_card(device)),
      limit_(options.limit.of(card_)),
      headroom_(options.headroom.of(card_)),
      reserve_(reserve_on(card_)) {}

bool Budget::allows(std::size_t size) const {
  return size <= room_under(limit_) && (headroom_ == 0 || size <= room());
}

std::size_t Budget::room() const {
  return std::min(room_under(limit_), less(device_.memory_info().free, headroom_));
}

Room Budget::ask_room(std::size_t size) {
  our_share_ = device_.memory_info().free + ledger_.reserved();
  const Room room = room_by_last_answer(size);
  staleness_ = 0;
  return room;
}

// The driver's answer costs time under the lock, and can wait on other processes' locks. So the
// allocator does its own subtraction until it may have grown by half the reserve: whatever others
// have taken meanwhile, it then leaves them the other half. Headroom is a promise, and always asks.
Room Budget::estimate_room(std::size_t size) {
  // A miss that only moves pages counts for a little too, so that memory freed by others is seen.
  constexpr std::size_t kMissesPerAnswer = 64;
  const std::size_t most_stale = reserve_ / 2;
  Room room = room_by_last_answer(size);
  room.is_fresh = false;
  staleness_ += std::max(std::min(size, room.before_reuse), most_stale / kMissesPerAnswer);
  return headroom_ == 0 && staleness_ < most_stale ? room : ask_room(size);
}

Room Budget::room_by_last_answer(std::size_t size) const {
  const std::size_t free = less(our_share_, ledger_.reserved());
  const auto leaving = [&](std::size_t kept) {
    return std::min(room_under(limit_), less(free, std::max(kept, headroom_)));
  };
  const std::size_t under_soft_limit = room_under(soft_limit(size, BackingKind::kPages));
  // Without this cushion, the first remainder on a full card would come out of the reserve.
  const std::size_t cushion = reserve_ / 4;
  return {.before_reuse = std::min(leaving(reserve_ + cushion), under_soft_limit),
          .before_recutting = std::min(leaving(reserve_), under_soft_limit),
          .outside_reserve = leaving(reserve_),
          .all = leaving(0)};
}

std::size_t Budget::soft_limit(std::size_t size, BackingKind backing) const {
  const std::size_t threshold =
      options_.gc_threshold > 0 ? Amount{.share = options_.gc_threshold}.of(ceiling()) : kUnlimited;
  const std::size_t peak = std::max(ledger_.live_peak(), ledger_.live().bytes + size);
  const std::optional<std::size_t> slack = slack_over(peak, backing);
  return slack ? std::min(threshold, peak + *slack) : threshold;
}

// Nothing if there is no bound.
std::optional<std::size_t> Budget::slack_over(std::size_t peak, BackingKind backing) const {
  // Only pages have a bound by default, since they move with no wait. Most real jobs on one stream
  // stay within it, and the others move pages mostly among addresses that are mapped already.
  if (!options_.max_slack && backing == BackingKind::kPages) {
    // About one page for each band. With less, a tiny job would move its pages in every step.
    constexpr std::size_t kLeastDefaultSlack = 32 * kMiB;
    return std::max(peak / 2, kLeastDefaultSlack);
  }
  const double slack = options_.max_slack.value_or(kUnlimitedSlack);
  if (slack == kUnlimitedSlack) return std::nullopt;
  // A little is kept back for the growth that no idle memory can replace.
  constexpr double kMostKeptBack = 0.02;
  return Amount{.share = slack - std::min(slack / 2, kMostKeptBack)}.of(peak);
}

}  // namespace caulk::core

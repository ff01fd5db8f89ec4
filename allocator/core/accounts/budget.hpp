// How far the allocator may grow, by its options.
#pragma once

#include <algorithm>
#include <cstddef>

#include "allocator/core/accounts/ledger.hpp"
#include "caulk/device.hpp"
#include "caulk/options.hpp"

namespace caulk::core {

class Budget {
 public:
  Budget(Device& device, const Ledger& ledger, const Options& options)
      : device_(device),
        ledger_(ledger),
        options_(options),
        card_(card_size(device)),
        limit_(options.limit.of(card_)),
        headroom_(options.headroom.of(card_)) {}

  // What counts against the limit: all that is reserved, but for what pools' sources have lent.
  std::size_t spent() const { return ledger_.reserved() - ledger_.on_loan(); }

  // The options' verdict on `size` more bytes. The driver may still refuse them.
  bool allows(std::size_t size) const {
    if (size > room_under(limit_)) return false;
    return headroom_ == 0 || size <= less_headroom(device_.memory_info().free);
  }

  // How much more the options and the card allow now.
  std::size_t room() const {
    return std::min(room_under(limit_), less_headroom(device_.memory_info().free));
  }

  // Beyond this total, idle memory is put to use before any more is taken for a block of `size`.
  std::size_t soft_limit(std::size_t size) const {
    std::size_t limit = kUnlimited;
    if (options_.gc_threshold > 0) limit = Amount{.share = options_.gc_threshold}.of(ceiling());
    if (options_.max_slack) {
      const std::size_t live_peak = std::max(ledger_.live_peak(), ledger_.live().bytes + size);
      // Half is kept back for the growth that no idle memory can replace.
      limit = std::min(limit, live_peak + Amount{.share = *options_.max_slack / 2}.of(live_peak));
    }
    return limit;
  }

  std::size_t room_before_reuse(std::size_t size) const { return room_under(soft_limit(size)); }

  void set_limit(Amount limit) { limit_ = limit.of(card_); }

  // The most that could be reserved on an otherwise empty card.
  std::size_t ceiling() const { return std::min(limit_, less_headroom(card_)); }
  std::size_t limit() const { return limit_; }
  std::size_t headroom() const { return headroom_; }

 private:
  static std::size_t card_size(Device& device) {
    const DeviceScope scope(device);
    return device.memory_info().total;
  }

  std::size_t room_under(std::size_t limit) const { return limit - std::min(limit, spent()); }
  std::size_t less_headroom(std::size_t bytes) const { return bytes - std::min(bytes, headroom_); }

  Device& device_;
  const Ledger& ledger_;
  const Options& options_;
  const std::size_t card_;
  std::size_t limit_;
  const std::size_t headroom_;
};

}  // namespace caulk::core

// How far the allocator may grow, by its options and by the card.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "allocator/core/accounts/ledger.hpp"
#include "caulk/device.hpp"
#include "caulk/options.hpp"

namespace caulk::core {

// How much more memory may be taken at each stage of a miss. Each figure includes the one before.
struct Room {
  // Before any idle page is moved.
  std::size_t before_reuse = 0;
  // Before idle pages of the wrong size are released. Those that move seldom fit a request exactly.
  std::size_t before_recutting = 0;
  // All but the *reserve*: the last of the card, which other libraries may come to need.
  std::size_t outside_reserve = 0;
  std::size_t all = 0;
  // Whether the driver was asked just now.
  bool is_fresh = true;
};

class Budget {
 public:
  Budget(Device& device, const Ledger& ledger, const Options& options);

  // What counts against the limit: all that is reserved, but for what pools' sources have lent.
  std::size_t spent() const { return ledger_.reserved() - ledger_.on_loan(); }

  // The options' verdict on `size` more bytes. The driver may still refuse them.
  bool allows(std::size_t size) const;

  // How much more the options and the card allow now.
  std::size_t room() const;
  // How much more the options would allow if nobody else used the card.
  std::size_t most_room() const { return room_under(ceiling()); }
  // The room for a block of `size`, by a fresh answer of the driver's.
  Room ask_room(std::size_t size);
  // The room for a block of `size`, by the driver's last answer unless that has grown stale.
  Room estimate_room(std::size_t size);

  // Beyond this total, which the options set, idle memory is put to use before any more is taken
  // for a block of `size`.
  std::size_t soft_limit(std::size_t size, BackingKind backing) const;

  void set_limit(Amount limit) { limit_ = limit.of(card_); }

  // The most that could be reserved on an otherwise empty card.
  std::size_t ceiling() const { return std::min(limit_, less(card_, headroom_)); }
  std::size_t card() const { return card_; }
  std::size_t limit() const { return limit_; }
  std::size_t headroom() const { return headroom_; }

 private:
  static std::size_t less(std::size_t bytes, std::size_t part) {
    return bytes - std::min(bytes, part);
  }
  std::size_t room_under(std::size_t limit) const { return less(limit, spent()); }
  Room room_by_last_answer(std::size_t size) const;
  std::optional<std::size_t> slack_over(std::size_t peak, BackingKind backing) const;

  Device& device_;
  const Ledger& ledger_;
  const Options& options_;
  const std::size_t card_;
  std::size_t limit_;
  const std::size_t headroom_;
  const std::size_t reserve_;
  // The card less what others held, when the driver was last asked.
  std::size_t our_share_ = 0;
  // How far the allocator may have grown since then. It starts stale.
  std::size_t staleness_ = card_;
};

}  // namespace caulk::core

// Why a request failed, as far as the figures of that one moment can tell.
#pragma once

#include <cstdint>
#include <string_view>

#include "caulk/error.hpp"
#include "caulk/export.h"

namespace caulk {

/// In the order in which they are tried.
enum class Verdict : std::uint8_t {
  /// The request alone exceeds the card.
  kOversizedRequest,
  /// The card had room, but an option forbade its use.
  kLimit,
  /// Idle memory, at least 5% of the card, would have made room.
  kFragmentation,
  /// Memory outside the allocator, at least 1.5 GiB and 10% of the card, would have made room.
  kExternal,
  /// Plenty was free.
  kUnexplained,
  /// The card is full of what is in use. One moment cannot tell a job that is too large from a leak
  /// or a spike.
  kTooLarge,
};

CAULK_API Verdict judge(const Shortage& shortage);

/// Such as `too_large`.
CAULK_API std::string_view name_of(Verdict verdict);

}  // namespace caulk

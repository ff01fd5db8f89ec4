// The allocator's settings. docs/options.md says when to use each.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "caulk/export.h"
#include "caulk/types.hpp"

namespace caulk {

enum class BackingKind { kSegments, kPages };

/// So many bytes, or a share of the card.
struct Amount {
  std::size_t bytes = 0;
  /// From 0 to 1. Where it is not zero it stands in place of `bytes`.
  double share = 0;

  std::size_t of(std::size_t card) const {
    return share > 0 ? static_cast<std::size_t>(share * static_cast<double>(card)) : bytes;
  }
  friend bool operator==(const Amount&, const Amount&) = default;
};

/// Reads a size as `parse_size` does, or a share from `0%` to `100%`. Throws `Error` with
/// `kInvalidArgument`.
CAULK_API Amount parse_amount(std::string_view text);

/// The `max_slack` that sets no bound.
inline constexpr double kUnlimitedSlack = std::numeric_limits<double>::infinity();

struct CAULK_API Options {
  /// Pages fall back to segments where a trial at start-up fails.
  BackingKind backing = BackingKind::kPages;
  /// Segments of this size or more are never split.
  std::size_t max_split_size = kUnlimited;
  /// Round requests up to one of this many steps between powers of two. 0 is off.
  std::size_t divisions = 0;
  /// Past this share of the budget, reuse or release idle memory before growing. 0 is off.
  double gc_threshold = 0;
  /// The most memory to reserve.
  Amount limit{.bytes = kUnlimited};
  /// Memory to leave free on the card for others.
  Amount headroom{};
  /// For blocks of over 1 MiB: a power of two. 0 cuts pages to fit each request.
  std::size_t page_size = 0;
  /// Reuse or release idle memory before growing past this share over the most ever allocated.
  /// If it is not set, that is 0.5 for pages, and `kUnlimitedSlack` for segments.
  std::optional<double> max_slack{};
  /// For the pools of CUDA graphs, where `backing` is pages.
  BackingKind graph_backing = BackingKind::kSegments;
  /// The most host memory for requests that would otherwise fail. 0 is off. Experimental.
  Amount overflow{};

  /// Reads `key=value,...`. Throws `Error` with `kInvalidOption`, naming the key.
  static Options parse(std::string_view text);
  /// The options in the `CAULK_CONF` variable.
  static Options from_environment();

  /// Throws as `parse` does if a field is out of range.
  void validate() const;
  /// Text that `parse` turns back into these options.
  std::string to_string() const;

  friend bool operator==(const Options&, const Options&) = default;
};

}  // namespace caulk

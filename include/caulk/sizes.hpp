// Sizes as people write and read them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "caulk/export.h"

namespace caulk {

/// Reads `4096`, `128MiB`, `4.21 GiB` or `8g`. Every unit is a power of 1024, as on a card's box.
/// Throws `Error` with `kInvalidArgument`.
CAULK_API std::size_t parse_size(std::string_view text);

/// Three or four digits and a unit: `512 B`, `128.7 MiB`, `4.21 GiB`.
CAULK_API std::string format_size(std::size_t bytes);

}  // namespace caulk

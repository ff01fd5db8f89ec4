// Some systems advertise virtual memory and then fail partway, so pages are tried before they are
// trusted.
#pragma once

#include <cstddef>
#include <string>

#include "caulk/device.hpp"

namespace caulk::core {

struct ProbeResult {
  // 0 if the pages cannot be used.
  std::size_t granularity = 0;
  std::string why_not;
};

// Maps one page at two addresses, writes through one and reads through the other.
ProbeResult probe_pages(Device& device);

// Maps a page of the host's after one of the card's, and copies a word to and from their seam.
ProbeResult probe_host_pages(Device& device);

}  // namespace caulk::core

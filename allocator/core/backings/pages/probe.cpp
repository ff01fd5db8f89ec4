#include "allocator/core/backings/pages/probe.hpp"

#include <bit>
#include <functional>
#include <utility>
#include <vector>

#include "caulk/error.hpp"

namespace caulk::core {
namespace {

using Steps = std::vector<std::function<void()>>;

// Returns what went wrong, or "". Each step leaves its undoing in `undo`.
std::string try_aliasing(Device& device, std::size_t size, Steps& undo) {
  const Address first = device.reserve_addresses(2 * size);
  undo.emplace_back([=, &device] { device.free_addresses(first, 2 * size); });
  const std::optional<PageHandle> page = device.create_page(size);
  if (!page) return "the card had no room for a trial page";
  undo.emplace_back([&device, handle = *page] { device.release_page(handle); });
  for (const Address address : {first, first + size}) {
    device.map(address, size, *page);
    undo.emplace_back([=, &device] { device.unmap(address, size); });
    device.set_access(address, size, device.ordinal());
  }

  // A copy would break a capture that is under way. The mappings alone must do.
  if (device.is_capturing(Stream{})) return "";
  constexpr std::uint64_t kPattern = 0x0123456789abcdef;
  device.write_word(first, kPattern);
  return device.read_word(first + size) == kPattern ? "" : "two mappings of one page differ";
}

}  // namespace

ProbeResult probe_pages(Device& device) {
  const DeviceScope scope(device);
  ProbeResult result;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const DriverError& error) {
      if (result.why_not.empty()) result.why_not = error.what();
    }
  };

  Steps undo;
  attempt([&] {
    result.granularity = device.page_granularity().value_or(0);
    result.why_not = std::has_single_bit(result.granularity)
                         ? try_aliasing(device, result.granularity, undo)
                         : "the GPU or its driver has no virtual memory management";
  });
  for (; !undo.empty(); undo.pop_back()) attempt(undo.back());
  if (!result.why_not.empty()) result.granularity = 0;
  return result;
}

}  // namespace caulk::core

#include "allocator/core/backings/probe.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>
#include <vector>

#include "caulk/error.hpp"

namespace caulk::core {
namespace {

constexpr std::uint64_t kPattern = 0x0123456789abcdef;
constexpr const char* kNoRoomOnCard = "the card had no room for a trial page";

// Each step leaves its undoing, which `run` does in reverse.
class Probe {
 public:
  explicit Probe(Device& device) : device_(device) {}

  // `steps` sets the granularity, and returns what went wrong, or "".
  ProbeResult run(const std::function<std::string(std::size_t& granularity)>& steps) {
    const DeviceScope scope(device_);
    attempt([&] { result_.why_not = steps(result_.granularity); });
    for (; !undo_.empty(); undo_.pop_back()) attempt(undo_.back());
    if (!result_.why_not.empty()) result_.granularity = 0;
    return result_;
  }

  Address reserve(std::size_t size) {
    const Address start = device_.reserve_addresses(size);
    undo_.emplace_back([=, this] { device_.free_addresses(start, size); });
    return start;
  }

  std::optional<PageHandle> keep(std::optional<PageHandle> page) {
    if (page) undo_.emplace_back([this, handle = *page] { device_.release_page(handle); });
    return page;
  }

  void map(Address address, std::size_t size, PageHandle page) {
    device_.map(address, size, page);
    undo_.emplace_back([=, this] { device_.unmap(address, size); });
  }

  // A copy would break a capture that is under way. Then the mappings alone must do.
  bool carries_word(Address written, Address read) {
    if (device_.is_capturing(Stream{})) return true;
    device_.write_word(written, kPattern);
    return device_.read_word(read) == kPattern;
  }

 private:
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const DriverError& error) {
      if (result_.why_not.empty()) result_.why_not = error.what();
    }
  }

  Device& device_;
  ProbeResult result_;
  std::vector<std::function<void()>> undo_;
};

}  // namespace

ProbeResult probe_pages(Device& device) {
  Probe probe(device);
  return probe.run([&](std::size_t& size) {
    size = device.page_granularity().value_or(0);
    if (!std::has_single_bit(size)) return "the GPU or its driver has no virtual memory management";
    const Address first = probe.reserve(2 * size);
    const std::optional<PageHandle> page = probe.keep(device.create_page(size));
    if (!page) return kNoRoomOnCard;
    for (const Address address : {first, first + size}) {
      probe.map(address, size, *page);
      device.set_access(address, size, device.ordinal());
    }
    return probe.carries_word(first, first + size) ? "" : "two mappings of one page differ";
  });
}

ProbeResult probe_host_pages(Device& device) {
  Probe probe(device);
  return probe.run([&](std::size_t& size) {
    size = device.host_page_granularity().value_or(0);
    if (!std::has_single_bit(size)) return "the GPU or its driver cannot map the host's pages";
    size = std::max(size, device.page_granularity().value_or(0));
    const Address first = probe.reserve(2 * size);
    const std::optional<PageHandle> on_card = probe.keep(device.create_page(size));
    if (!on_card) return kNoRoomOnCard;
    const std::optional<PageHandle> on_host = probe.keep(device.create_host_page(size));
    if (!on_host) return "the host had no room for a trial page";
    probe.map(first, size, *on_card);
    probe.map(first + size, size, *on_host);
    device.set_access(first, 2 * size, device.ordinal());
    const Address across = first + size - sizeof kPattern / 2;
    if (!probe.carries_word(across, across)) return "a copy across the seam went wrong";
    // The driver calls such an address the host's, though the CPU cannot reach it.
    return probe.carries_word(first + size, first + size) ? ""
                                                          : "a copy from host pages went wrong";
  });
}

}  // namespace caulk::core

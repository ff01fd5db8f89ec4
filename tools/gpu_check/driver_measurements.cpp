#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "caulk/simulated_device.hpp"
#include "tools/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

constexpr std::size_t kSmallestPage = 2 * kMiB;

// In microseconds.
std::map<DriverCall, double> median_times(std::size_t size) {
  constexpr std::size_t kRounds = 101;
  Device& device = *gpu();
  std::map<DriverCall, std::vector<double>> times;
  const auto time = [&](DriverCall call, auto body) {
    times[call].push_back(microseconds_for(body));
  };
  const Address address = device.reserve_addresses(size);
  const Event event = device.create_event();
  for (std::size_t round = 0; round < kRounds; ++round) {
    PageHandle page{};
    Address segment{};
    time(DriverCall::kCreatePage, [&] { page = granted(device.create_page(size)); });
    time(DriverCall::kMap, [&] { device.map(address, size, page); });
    time(DriverCall::kSetAccess, [&] { device.set_access(address, size, device.ordinal()); });
    time(DriverCall::kUnmap, [&] { device.unmap(address, size); });
    time(DriverCall::kReleasePage, [&] { device.release_page(page); });
    time(DriverCall::kAllocateSegment, [&] { segment = granted(device.allocate_segment(size)); });
    time(DriverCall::kFreeSegment, [&] { device.free_segment(segment); });
    time(DriverCall::kMemoryInfo, [&] { device.memory_info(); });
    time(DriverCall::kRecordEvent, [&] { device.record_event(event, Stream{}); });
    time(DriverCall::kQueryEvent, [&] { device.is_finished(event); });
  }
  std::map<DriverCall, double> medians;
  for (auto& [call, each] : times) {
    std::ranges::sort(each);
    medians[call] = each[kRounds / 2];
  }
  return medians;
}

// Microseconds a page.
double time_access_in_batches_of(std::size_t batch) {
  constexpr std::size_t kPages = 128;
  const Address base = gpu()->reserve_addresses(kPages * kSmallestPage);
  for (std::size_t i = 0; i < kPages; ++i) {
    const PageHandle page = granted(gpu()->create_page(kSmallestPage));
    gpu()->map(base + i * kSmallestPage, kSmallestPage, page);
    gpu()->release_page(page);
  }
  batch = std::min(batch, kPages);
  const double time = microseconds_for([&] {
    for (std::size_t i = 0; i < kPages; i += batch)
      gpu()->set_access(base + i * kSmallestPage, batch * kSmallestPage, gpu()->ordinal());
  });
  gpu()->unmap(base, kPages * kSmallestPage);
  return time / kPages;
}

// Undoing the mappings takes about as long again, when the process ends.
std::string count_mappings() {
  // Above Caulk's cap on spares, and far below where a driver is known to run out.
  constexpr std::size_t kMost = 100'000;
  const auto deadline = Clock::now() + std::chrono::seconds(2);
  std::size_t count = 0;
  try {
    const Address base = gpu()->reserve_addresses(kMost * kSmallestPage);
    const PageHandle page = granted(gpu()->create_page(kSmallestPage));
    for (; count < kMost && Clock::now() < deadline; ++count) {
      map_and_open(base + count * kSmallestPage, kSmallestPage, page);
    }
  } catch (const DriverError& error) {
    return fmt::format("{} mappings ({})", count, error.what());
  }
  return fmt::format("at least {} mappings", count);
}

std::string measure_address_space() {
  // Three quarters of a process's address space.
  constexpr std::size_t kMostTebibytes = 96;
  std::size_t taken = 0;
  try {
    for (; taken < kMostTebibytes; ++taken) gpu()->reserve_addresses(kTiB);
  } catch (const DriverError& error) {
    return fmt::format("{} TiB of addresses ({})", taken, error.what());
  }
  return fmt::format("at least {} TiB of addresses", taken);
}

}  // namespace

CheckResult time_driver_calls() {
  constexpr std::array<std::size_t, 3> kMebibytes = {2, 16, 128};
  need_free(kMebibytes.back() * kMiB);
  // The first query of the granularity decides whether pages are made for RDMA, as Caulk's will be.
  if (!gpu()->page_granularity()) throw Skipped("the GPU has no virtual memory management");
  CheckResult result{fmt::format("median microseconds, by the size of the page\n{:<16}", "")};
  std::map<DriverCall, std::string> rows;
  for (const std::size_t mib : kMebibytes) {
    result.text += fmt::format("{:>5} MiB", mib);
    for (const auto& [call, median] : median_times(mib * kMiB)) {
      rows[call] += fmt::format("{:>9.1f}", median);
      result.figures[fmt::format("{}_{}MiB_us", name_of(call), mib)] = median;
    }
  }
  result.text += "    table";
  for (const auto& [call, row] : rows) {
    result.text += fmt::format("\n{:<16}{}{:>9}", name_of(call), row, price_us(call));
    result.figures[fmt::format("{}_table_us", name_of(call))] = static_cast<double>(price_us(call));
  }
  return result;
}

CheckResult time_remapping() {
  need_free(256 * kMiB);
  const Rig rig(1);
  const double singly = time_access_in_batches_of(1);
  const double together = time_access_in_batches_of(kUnlimited);

  const Address address = gpu()->reserve_addresses(kSmallestPage);
  const PageHandle page = granted(gpu()->create_page(kSmallestPage));
  rig.kernels.delay(std::chrono::milliseconds(400), rig.stream(0));
  const double map = microseconds_for([&] { map_and_open(address, kSmallestPage, page); });
  const double unmap = microseconds_for([&] { gpu()->unmap(address, kSmallestPage); });
  gpu()->synchronize();
  return {
      fmt::format("access takes {:.1f} us a page singly, and {:.1f} in one call\n"
                  "during a 400 ms kernel, mapping took {:.0f} us and unmapping {:.0f}",
                  singly, together, map, unmap)};
}

CheckResult find_limits() {
  const std::string mappings = count_mappings();
  return {mappings + ", and " + measure_address_space()};
}

}  // namespace caulk::gpu_check

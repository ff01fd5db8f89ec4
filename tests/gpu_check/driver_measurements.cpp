#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "caulk/simulated_device.hpp"
#include "caulk/sizes.hpp"
#include "tests/gpu_check/checks.hpp"
#include "tests/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

constexpr std::size_t kPage = 2 * kMiB;

template <typename T>
T granted(const std::optional<T>& memory) {
  if (!memory) throw std::runtime_error("the card is full");
  return *memory;
}

// One page, and addresses to map it at again and again.
class Aliases {
 public:
  Aliases(Device& device, std::size_t most)
      : device_(device),
        most_(most),
        base_(device.reserve_addresses(most * kPage)),
        page_(granted(device.create_page(kPage))) {}
  Aliases(const Aliases&) = delete;
  Aliases& operator=(const Aliases&) = delete;
  ~Aliases() {
    try {
      while (count_ > 0) unmap_last();
      device_.release_page(page_);
      device_.free_addresses(base_, most_ * kPage);
    } catch (const DriverError& error) {
      fmt::print(stderr, "cleaning up: {}\n", error.what());
    }
  }

  Address at(std::size_t index) const { return base_ + index * kPage; }
  std::size_t count() const { return count_; }

  void map_next() {
    device_.map(at(count_), kPage, page_);
    ++count_;
  }
  void map_and_open_next() {
    map_next();
    device_.set_access(at(count_ - 1), kPage, device_.ordinal());
  }
  void unmap_last() { device_.unmap(at(--count_), kPage); }

 private:
  Device& device_;
  const std::size_t most_;
  const Address base_;
  const PageHandle page_;
  std::size_t count_ = 0;
};

std::string time_calls(Device& device, std::size_t size) {
  constexpr std::size_t kRounds = 101;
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
  device.destroy_event(event);
  device.free_addresses(address, size);

  std::string table = "microseconds as median, slowest, and Caulk's price";
  for (auto& [call, each] : times) {
    std::ranges::sort(each);
    table += fmt::format("\n        {:<16}{:>9.1f}{:>9.1f}{:>6}", name_of(call), each[kRounds / 2],
                         each.back(), price_us(call));
  }
  return table;
}

std::string time_batched_access(Device& device) {
  constexpr std::size_t kPages = 256;
  const Address base = device.reserve_addresses(kPages * kPage);
  std::vector<PageHandle> pages(kPages);
  for (PageHandle& page : pages) page = granted(device.create_page(kPage));
  const auto time_in_batches_of = [&](std::size_t batch) {
    for (std::size_t i = 0; i < kPages; ++i) device.map(base + i * kPage, kPage, pages[i]);
    const double time = microseconds_for([&] {
      for (std::size_t i = 0; i < kPages; i += batch)
        device.set_access(base + i * kPage, batch * kPage, device.ordinal());
    });
    device.unmap(base, kPages * kPage);
    return time / kPages;
  };
  const double singly = time_in_batches_of(1);
  const double together = time_in_batches_of(kPages);
  for (const PageHandle page : pages) device.release_page(page);
  device.free_addresses(base, kPages * kPage);
  return fmt::format("{:.1f} microseconds a page singly, {:.1f} in one call", singly, together);
}

std::string time_remap_beside_a_kernel(Device& device) {
  Rig rig(1);
  Aliases aliases(device, 1);
  launch_delay(400'000, rig.stream(0));
  const double map = microseconds_for([&] { aliases.map_and_open_next(); });
  const double unmap = microseconds_for([&] { aliases.unmap_last(); });
  cuda(cudaDeviceSynchronize());
  return fmt::format(
      "during a 400 ms kernel, mapping took {:.0f} microseconds and unmapping {:.0f}", map, unmap);
}

std::string count_mappings(Device& device) {
  constexpr std::size_t kMost = 600'000;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(45);
  Aliases aliases(device, kMost);
  try {
    while (aliases.count() < kMost && std::chrono::steady_clock::now() < deadline)
      aliases.map_and_open_next();
  } catch (const DriverError& error) {
    return fmt::format("at {}, {}", aliases.count(), error.what());
  }
  return fmt::format("at least {}", aliases.count());
}

std::string measure_address_space(Device& device) {
  std::vector<Address> taken;
  const absl::Cleanup give_back = [&] {
    for (const Address each : taken) device.free_addresses(each, kTiB);
  };
  try {
    while (taken.size() < 96) taken.push_back(device.reserve_addresses(kTiB));
  } catch (const DriverError& error) {
    return fmt::format("after {} TiB, {}", taken.size(), error.what());
  }
  return fmt::format("at least {} TiB", taken.size());
}

std::string try_overlapped_launch(Device& device) {
  int major = 0;
  cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major < 9) return "skipped: it needs compute capability 9.0";
  Rig rig(1);
  Aliases aliases(device, 2);
  aliases.map_and_open_next();
  aliases.map_and_open_next();
  for (std::uint32_t round = 0; round < 10000; ++round) {
    launch_overlapped_pair(pointer_to(aliases.at(round % 2)), pointer_to(aliases.at(1 - round % 2)),
                           kPage, round, rig.mismatches(), rig.stream(0));
  }
  rig.require_intact();
  return "two addresses of one page agreed in 10000 overlapped pairs of kernels";
}

std::string query_during_capture(Device& device) {
  Rig rig(2);
  const Event event = device.create_event();
  device.record_event(event, rig.stream(1));
  const auto capture_survives = [&](CaptureMode mode) {
    cuda(cudaStreamBeginCapture(rig.stream(0), cudaStreamCaptureModeGlobal));
    const CaptureMode outer = device.exchange_capture_mode(mode);
    bool answered = true;
    try {
      device.is_finished(event);
    } catch (const DriverError&) {
      answered = false;
    }
    device.exchange_capture_mode(outer);
    cudaGraph_t graph = nullptr;
    if (cudaStreamEndCapture(rig.stream(0), &graph) == cudaSuccess) cuda(cudaGraphDestroy(graph));
    return cudaGetLastError() == cudaSuccess && answered;
  };
  const bool relaxed = capture_survives(CaptureMode::kRelaxed);
  const bool global = capture_survives(CaptureMode::kGlobal);
  device.destroy_event(event);
  require(relaxed, "a query in relaxed mode, which Caulk relies on, broke the capture");
  return global ? "it is safe in any mode" : "it is safe in relaxed mode only";
}

template <typename Body>
Check on_gpu(std::string name, Body body) {
  return {std::move(name), [body] {
            const std::shared_ptr<Device> device = open_cuda_device(0);
            const DeviceScope scope(*device);
            return body(*device);
          }};
}

}  // namespace

std::vector<Check> driver_measurements() {
  std::vector<Check> checks;
  for (const std::size_t size : {2 * kMiB, 16 * kMiB, 128 * kMiB}) {
    checks.push_back(on_gpu("driver calls on " + format_size(size),
                            [size](Device& device) { return time_calls(device, size); }));
  }
  checks.push_back(on_gpu("one cuMemSetAccess over many pages", time_batched_access));
  checks.push_back(on_gpu("remapping beside an unrelated kernel", time_remap_beside_a_kernel));
  checks.push_back(on_gpu("programmatic dependent launch across aliases", try_overlapped_launch));
  checks.push_back(on_gpu("the number of mappings", count_mappings));
  checks.push_back(on_gpu("address space", measure_address_space));
  // Last, since the double counts its deliberate mistake as a hazard.
  checks.push_back(on_gpu("querying an event during a capture", query_during_capture));
  return checks;
}

}  // namespace caulk::gpu_check

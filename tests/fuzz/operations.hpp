// Reads bytes as calls on an allocator. A hazard or a broken invariant aborts.
#pragma once

#include <array>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "caulk/allocator.hpp"
#include "caulk/simulated_device.hpp"

namespace caulk::fuzz {

inline void operations(std::string_view bytes) {
  constexpr std::array kOptions = {
      "backing=segments", "backing=segments,max_split_size=32MiB,gc_threshold=50%",
      "page_size=2MiB", "max_slack=1%", "page_size=16MiB,limit=200MiB,divisions=4"};
  const auto next = [&](std::size_t count) {
    const std::size_t byte = bytes.empty() ? 0 : static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(bytes.empty() ? 0 : 1);
    return byte % count;
  };
  const auto stream = [&] { return Stream::from_handle(next(4) << 8); };
  const std::shared_ptr<SimulatedDevice> device =
      SimulatedDevice::create({.capacity = 256 * kMiB, .lag = 1 + next(16)});
  Allocator allocator(device, Options::parse(kOptions.at(next(kOptions.size()))));
  std::vector<void*> live;

  const auto step = [&](std::size_t action) {
    if (action < 7 || live.empty()) {
      const std::size_t units = 1 + next(256);
      const std::size_t size = units << next(20);
      const Stream own = stream();
      device->launch(own);
      device->begin_block(address_of(live.emplace_back(allocator.allocate(size, own))), size, own);
    } else if (action < 12) {
      std::swap(live.at(next(live.size())), live.back());
      void* const block = live.back();
      live.pop_back();
      device->end_block(address_of(block));
      allocator.deallocate(block);
    } else if (action < 14) {
      void* const block = live.at(next(live.size()));
      const Stream other = stream();
      device->use_block(address_of(block), other);
      allocator.record_stream(block, other);
    } else if (action == 14) {
      allocator.empty_cache();
    } else {
      const auto call = static_cast<DriverCall>(next(kDriverCallKinds));
      device->inject_failure(call, next(4), InjectedError::kOutOfMemory);
    }
  };
  for (std::size_t count = 1; !bytes.empty(); ++count) {
    try {
      step(next(16));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kOutOfMemory && error.code() != ErrorCode::kDriver)
        std::abort();
    }
    // The walk costs far more than a step, and damage lasts.
    if (count % 64 != 0 && !bytes.empty()) continue;
    allocator.check_invariants();
    if (device->report().total_hazards() > 0) std::abort();
  }
  device->clear_injected_failures();
}

}  // namespace caulk::fuzz

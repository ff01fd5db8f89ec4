// A program that uses an allocator on a simulated device, and tells the device what it touches.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "caulk/allocator.hpp"
#include "caulk/simulated_device.hpp"

namespace caulk::testing {

// A `Program` keeps these two, and not the third.
inline constexpr Stream kStreamA = Stream::from_handle(0x100);
inline constexpr Stream kStreamB = Stream::from_handle(0x200);
inline constexpr Stream kForeignStream = Stream::from_handle(0x300);

// Every test that uses one also proves that it caused no hazard and broke no invariant.
struct Program {
  explicit Program(const std::string& options, std::size_t capacity = kUnlimited)
      : Program(options, SimulatedDeviceConfig{.capacity = capacity}) {}
  Program(const std::string& options, const SimulatedDeviceConfig& card)
      : device(SimulatedDevice::create(card)),
        allocator(device, Options::parse(options)),
        at_start(device->report()) {
    for (const Stream each : {kStreamA, kStreamB}) allocator.keep_stream(each);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  ~Program() {
    EXPECT_NO_THROW(allocator.check_invariants());
    EXPECT_EQ(device->report().first_hazard, "");
  }

  Address allocate(std::size_t size, Stream stream = {}) {
    return begin(allocator.allocate(size, stream), size, stream);
  }

  Address allocate(std::size_t size, Stream stream, PoolId pool) {
    return begin(allocator.allocate(size, stream, pool), size, stream);
  }

  void share(Address block, Stream stream) {
    device->use_block(block, stream);
    allocator.record_stream(pointer_to(block), stream);
  }

  void free(Address block) {
    device->end_block(block);
    allocator.deallocate(pointer_to(block));
  }

  // Lets all work that is queued so far finish, without the allocator's knowing.
  void let_time_pass() const {
    for (std::uint64_t i = 0; i < SimulatedDeviceConfig().lag; ++i)
      device->launch(Stream::from_handle(0xf00));
  }

  Stats stats() const { return allocator.stats(); }
  std::size_t reserved() const { return stats().reserved.current; }
  // Since start-up.
  std::uint64_t calls(DriverCall call) const {
    return device->report().count(call) - at_start.count(call);
  }

  const std::shared_ptr<SimulatedDevice> device;
  Allocator allocator;
  const DeviceReport at_start;

 private:
  Address begin(void* pointer, std::size_t size, Stream stream) const {
    device->begin_block(address_of(pointer), size, stream);
    return address_of(pointer);
  }
};

inline auto throws(ErrorCode code, const std::string& words) {
  return ::testing::Throws<Error>(
      ::testing::AllOf(::testing::Property(&Error::code, code),
                       ::testing::Property(&Error::what, ::testing::HasSubstr(words))));
}

}  // namespace caulk::testing

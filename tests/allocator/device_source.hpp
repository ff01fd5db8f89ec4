#pragma once

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <mutex>

#include "caulk/allocator.hpp"

namespace caulk::testing {

// Takes its segments straight from the device, as NCCL's allocator would.
class DeviceSource final : public SegmentSource {
 public:
  explicit DeviceSource(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  void* allocate(std::size_t size, Stream /*stream*/) override {
    const std::lock_guard lock(mutex_);
    const DeviceScope scope(*device_);
    void* const segment = pointer_to(device_->allocate_segment(size).value_or(Address{}));
    if (segment != nullptr) lent[segment] = size;
    return segment;
  }

  void free(void* pointer, std::size_t size, Stream /*stream*/) override {
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(lent.extract(pointer).mapped(), size);
    unreturned[pointer] = size;
    if (!is_in_capture) return_segments();
  }

  void return_segments() {
    while (!unreturned.empty()) {
      try {
        const DeviceScope scope(*device_);
        device_->free_segment(address_of(unreturned.begin()->first));
        unreturned.erase(unreturned.begin());
      } catch (const DriverError& error) {
        // An injected failure comes only once.
        ASSERT_EQ(error.result(), 999) << error.what();
      }
    }
  }

  std::map<void*, std::size_t> lent;
  // A segment cannot go back to the driver during a capture.
  bool is_in_capture = false;
  std::map<void*, std::size_t> unreturned;

 private:
  const std::shared_ptr<Device> device_;
  std::mutex mutex_;
};

}  // namespace caulk::testing

// What the driver knows of a page beyond its memory, for the queries on a pointer.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "caulk/device.hpp"

namespace caulk::simulated_gpu {

class Pages {
 public:
  struct Facts {
    bool is_for_rdma = false;
    Address first_mapped_at{};
  };

  static Pages& get() {
    static auto* const pages = new Pages;
    return *pages;
  }

  void note_made(PageHandle page, bool is_for_rdma) {
    const std::lock_guard lock(mutex_);
    by_handle_[page] = {is_for_rdma};
  }

  void note_mapped(PageHandle page, Address address) {
    const std::lock_guard lock(mutex_);
    Facts& facts = by_handle_[page];
    if (facts.first_mapped_at == Address{}) facts.first_mapped_at = address;
    by_address_[address] = facts;
  }

  // What is known of the page that was last mapped to start at `address`.
  std::optional<Facts> at(Address address) {
    const std::lock_guard lock(mutex_);
    return by_address_.contains(address) ? std::optional(by_address_[address]) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<PageHandle, Facts> by_handle_;
  std::map<Address, Facts> by_address_;
};

}  // namespace caulk::simulated_gpu

// How the parts of the simulated device report what a real one would refuse, or silently corrupt.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "caulk/error.hpp"
#include "caulk/simulated_device.hpp"

namespace caulk::sim {

// The CUresult values that the simulated device gives.
enum class Result {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidContext = 201,
  kInvalidHandle = 400,
  kNotSupported = 801,
  kCaptureUnsupported = 900,
};

class Rules {
 public:
  void flag(Hazard hazard, const std::string& what) {
    ++counts_.at(static_cast<std::size_t>(hazard));
    if (first_.empty()) first_ = what;
  }

  // Flags and refuses a call unless `legal`.
  void require(bool legal, const char* rule, Result result = Result::kInvalidValue) {
    if (legal) return;
    flag(Hazard::kIllegalCall, rule);
    throw DriverError(static_cast<int>(result), rule);
  }

  void add_to(DeviceReport& report) const {
    report.hazards = counts_;
    report.first_hazard = first_;
  }

 private:
  std::array<std::uint64_t, kHazardKinds> counts_{};
  std::string first_;
};

}  // namespace caulk::sim

// The one table of driver prices.
#include "caulk/simulated_device.hpp"

namespace caulk {
namespace {

struct Entry {
  std::string_view name;
  std::uint64_t price_us = 0;
};

// In the order of DriverCall. Calls of about a microsecond or less, and waits, have no price.
constexpr std::array<Entry, kDriverCallKinds> kCalls = {{
    {"cuCtxPushCurrent"},
    {"cuMemGetInfo"},
    {"cuMemAlloc", 250},
    {"cuMemFree", 150},
    {"cuMemGetAllocationGranularity"},
    {"cuMemAddressReserve"},
    {"cuMemAddressFree"},
    {"cuMemCreate", 29},
    {"cuMemRelease", 23},
    {"cuMemMap", 2},
    {"cuMemSetAccess", 38},
    {"cuMemUnmap", 34},
    {"cuMemcpy"},
    {"cuEventCreate"},
    {"cuEventDestroy"},
    {"cuEventRecord"},
    {"cuEventQuery"},
    {"cuStreamWaitEvent"},
    {"cuEventSynchronize"},
    {"cuStreamSynchronize"},
    {"cuCtxSynchronize"},
    {"cuStreamIsCapturing"},
}};
static_assert(static_cast<std::size_t>(DriverCall::kQueryCapture) + 1 == kDriverCallKinds);

}  // namespace

std::string_view name_of(DriverCall call) { return kCalls.at(static_cast<std::size_t>(call)).name; }

std::uint64_t price_us(DriverCall call) {
  return kCalls.at(static_cast<std::size_t>(call)).price_us;
}

}  // namespace caulk

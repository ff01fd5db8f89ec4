#include "tools/simulated_gpu/cuda/libraries/nccl_buffers.hpp"

#include <algorithm>
#include <mutex>

#include "tools/simulated_gpu/cuda/hooks.hpp"
#include "tools/simulated_gpu/cuda/machine.hpp"

namespace caulk::simulated_gpu {
namespace {

// A channel that sends to one peer and receives from one: a buffer for each of three protocols,
// with each end rounded up to 2 MiB.
constexpr std::size_t kChannelSize = 12 * kMiB;
// A group with more ranks spans machines.
constexpr int kGpusInAMachine = 8;
// The counts of channels are those in NCCL's logs.
constexpr std::size_t kChannelsOverNvlink = 24;
constexpr std::size_t kChannelsOnBlackwell = 32;
constexpr std::size_t kChannelsOverPcie = 4;
constexpr std::size_t kPeerChannelsOverNvlink = 32;
// Over PCIe, or in a group that spans machines.
constexpr std::size_t kFewPeerChannels = 2;
// NVLS, the reduction in an NVSwitch, has this for each channel and each GPU of the machine.
constexpr std::size_t kSwitchChannelSize = 2 * kMiB;
// A communicator's tables and queues. It is the least that the driver gives.
constexpr std::size_t kStateSize = 2 * kMiB;

struct NcclLedger {
  // Never destroyed: communicators are destroyed during exit.
  static NcclLedger& get() {
    static auto* const ledger = new NcclLedger;
    return *ledger;
  }

  // It guards every communicator's segments too.
  std::mutex mutex;
  // By GPU.
  std::map<int, std::size_t> held;
  std::map<int, std::size_t> peak;
  std::uint64_t failures = 0;
};

std::size_t collective_channels(const CardSettings& card) {
  if (card.link != Link::kNvlink) return kChannelsOverPcie;
  return card.capability < 100 ? kChannelsOverNvlink : kChannelsOnBlackwell;
}

std::size_t switch_channels(const CardSettings& card, int ranks) {
  if (card.link != Link::kNvlink || card.capability < 90 || ranks <= 2) return 0;
  if (card.capability < 100) return 16;
  return ranks <= kGpusInAMachine ? 24 : 32;
}

}  // namespace

NcclBuffers::~NcclBuffers() {
  NcclLedger& ledger = NcclLedger::get();
  const std::lock_guard lock(ledger.mutex);
  for (const auto& segment : segments_) {
    ledger.held[device_] -= size_for(segment.first.first);
    code_of([&] {
      const DeviceScope scope(gpu(device_));
      gpu(device_).free_segment(segment.second);
    });
  }
}

std::size_t NcclBuffers::size_for(Purpose purpose) const {
  const CardSettings& card = Machine::get().card();
  if (purpose == Purpose::kState) return kStateSize;
  // The buffers are then in the host's memory.
  if (card.link == Link::kHost || !Machine::has_peer_access()) return 0;
  if (purpose == Purpose::kRing || purpose == Purpose::kTree)
    return kChannelSize * collective_channels(card);
  if (purpose == Purpose::kSwitch) {
    return kSwitchChannelSize * switch_channels(card, ranks_) *
           static_cast<std::size_t>(std::min(ranks_, kGpusInAMachine));
  }
  const bool is_wide = card.link == Link::kNvlink && ranks_ <= kGpusInAMachine;
  return kChannelSize / 2 * (is_wide ? kPeerChannelsOverNvlink : kFewPeerChannels);
}

void NcclBuffers::connect(Purpose purpose, int peer) {
  if (ranks_ < 2) return;
  take(Purpose::kState, 0);
  take(purpose, peer);
}

void NcclBuffers::take(Purpose purpose, int peer) {
  NcclLedger& ledger = NcclLedger::get();
  const std::lock_guard lock(ledger.mutex);
  const std::size_t size = size_for(purpose);
  if (size == 0 || segments_.contains({purpose, peer})) return;
  const DeviceScope scope(gpu(device_));
  const std::optional<Address> segment = gpu(device_).allocate_segment(size);
  ledger.failures += segment ? 0 : 1;
  const Address address = or_out_of_memory(segment);
  segments_[{purpose, peer}] = address;
  ledger.peak[device_] = std::max(ledger.peak[device_], ledger.held[device_] += size);
}

CAULK_CUDA_API std::uint64_t caulk_simulated_gpu_nccl_peak(int device) {
  const std::lock_guard lock(NcclLedger::get().mutex);
  return NcclLedger::get().peak[device];
}

CAULK_CUDA_API std::uint64_t caulk_simulated_gpu_nccl_failures() {
  const std::lock_guard lock(NcclLedger::get().mutex);
  return NcclLedger::get().failures;
}

}  // namespace caulk::simulated_gpu

// cub::CachingDeviceAllocator. The defaults are those of its default constructor.
#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "tools/replay/policies/peer.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::replay {
namespace {

// The driver packs small requests into pages of this size, so they must not cost one each.
constexpr std::size_t kDriverPage = 2 * kMiB;

struct Bins {
  std::size_t growth = 0;
  std::size_t smallest = 0;
  std::size_t largest = 0;
  std::size_t most_cached = 0;
};

std::size_t power(std::size_t base, std::size_t exponent) {
  std::size_t result = 1;
  for (; exponent > 0 && result <= kMaxRequest; --exponent) result *= base;
  return result;
}

class Cub final : public PeerPolicy {
 public:
  Cub(std::shared_ptr<SimulatedDevice> device, Bins bins)
      : PeerPolicy(std::move(device)), bins_(bins) {}

  void empty_cache() override {
    const DeviceScope scope(*device_);
    for (const auto& [size, block] : std::exchange(cached_, {})) {
      device_->destroy_event(block.ready);
      cuda_free({block.address, size});
    }
    cached_bytes_ = 0;
  }

 private:
  struct Cached {
    Address address{};
    Stream stream;
    Event ready{};
  };

  std::optional<Piece> take(std::size_t request, Stream stream) override {
    std::size_t size = bins_.smallest;
    while (size < request) size *= bins_.growth;
    if (size > bins_.largest) size = request;

    for (auto [each, end] = cached_.equal_range(size); each != end; ++each) {
      const Cached block = each->second;
      if (block.stream != stream && !device_->is_finished(block.ready)) continue;
      device_->destroy_event(block.ready);
      cached_.erase(each);
      cached_bytes_ -= size;
      return Piece{block.address, size};
    }
    std::optional<Address> address = cuda_malloc(size);
    if (!address) {
      empty_cache();
      address = cuda_malloc(size);
    }
    return address ? std::optional(Piece{*address, size}) : std::nullopt;
  }

  void give_back(Piece piece, Stream stream) override {
    if (piece.size > bins_.largest || cached_bytes_ + piece.size > bins_.most_cached)
      return cuda_free(piece);
    const Event ready = device_->create_event();
    device_->record_event(ready, stream);
    cached_.emplace(piece.size, Cached{piece.address, stream, ready});
    cached_bytes_ += piece.size;
  }

  static std::size_t slot_for(std::size_t size) {
    return std::bit_ceil(std::max<std::size_t>(size, 512));
  }

  std::optional<Address> cuda_malloc(std::size_t size) {
    const std::size_t slot = slot_for(size);
    if (slot >= kDriverPage) return obtain(size);
    std::set<Address>& spare = spare_slots_[slot];
    if (spare.empty()) {
      const std::optional<Address> page = obtain(kDriverPage);
      if (!page) return std::nullopt;
      for (std::size_t offset = 0; offset < kDriverPage; offset += slot)
        spare.insert(*page + offset);
    }
    const Address address = spare.extract(spare.begin()).value();
    ++slots_in_use_[round_down(raw(address), kDriverPage)];
    return address;
  }

  void cuda_free(Piece piece) {
    const std::size_t slot = slot_for(piece.size);
    if (slot >= kDriverPage) return release(piece);
    std::set<Address>& spare = spare_slots_[slot];
    spare.insert(piece.address);
    const Address page{round_down(raw(piece.address), kDriverPage)};
    if (--slots_in_use_[raw(page)] > 0) return device_->synchronize();
    spare.erase(spare.lower_bound(page), spare.lower_bound(page + kDriverPage));
    release({page, kDriverPage});
  }

  const Bins bins_;
  std::multimap<std::size_t, Cached> cached_;
  std::size_t cached_bytes_ = 0;
  std::map<std::size_t, std::set<Address>> spare_slots_;
  absl::flat_hash_map<std::uintptr_t, std::size_t> slots_in_use_;
};

}  // namespace

PolicyFactory cub_policy(std::string_view text) {
  PeerSettings settings(text);
  const std::size_t growth = settings.size("bin_growth", 8);
  if (growth < 2 || growth > 1024) reject("bin_growth must be from 2 to 1024");
  const Bins bins{growth, power(growth, settings.size("min_bin", 3)),
                  power(growth, settings.size("max_bin", 7)),
                  settings.size("max_cached", 6 * kMiB - 1)};
  settings.finish();
  if (bins.smallest > std::min(bins.largest, kMaxRequest))
    reject("min_bin is too large, or over max_bin");
  return factory_of<Cub>(bins);
}

}  // namespace caulk::replay

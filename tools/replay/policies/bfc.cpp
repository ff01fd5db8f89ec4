// The best-fit allocator of TensorFlow and XLA. It has not been checked against the real one.
#include <algorithm>

#include "tools/replay/policies/free_list.hpp"
#include "tools/replay/policies/peer.hpp"

namespace caulk::replay {
namespace {

constexpr std::size_t kBfcAlignment = 256;
constexpr std::size_t kMostWaste = 128 * kMiB;

// BFC assumes one stream, so the others are ordered through the default one.
class Bfc final : public PeerPolicy {
 public:
  Bfc(std::shared_ptr<SimulatedDevice> device, Amount first_region)
      : PeerPolicy(std::move(device)),
        next_region_(
            round_up(std::max(first_region.of(card_size()), kBfcAlignment), kBfcAlignment)) {}

 private:
  std::optional<Piece> take(std::size_t request, Stream stream) override {
    const std::size_t size = round_up(request, kBfcAlignment);
    std::optional<Extent> chunk = free_.take(size);
    if (!chunk) chunk = add_region(size);
    if (!chunk) return std::nullopt;
    if (chunk->size() >= 2 * size || chunk->size() - size >= kMostWaste) {
      free_.add({chunk->begin + size, chunk->end}, regions_);
      chunk->end = chunk->begin + size;
    }
    order(stream, {});
    return Piece{chunk->begin, chunk->size()};
  }

  void give_back(Piece piece, Stream stream) override {
    order({}, stream);
    free_.add({piece.address, piece.address + piece.size}, regions_);
  }

  // Regions double. On a full card it backs off by a tenth at a time.
  std::optional<Extent> add_region(std::size_t size) {
    const bool was_enough = size <= next_region_;
    while (size > next_region_) next_region_ *= 2;
    std::size_t bytes =
        std::min(next_region_, round_down(device_->peek_memory().free, kBfcAlignment));
    for (; bytes >= size; bytes = round_down(bytes - bytes / 10, kBfcAlignment)) {
      const std::optional<Address> address = obtain(bytes);
      if (!address) continue;
      if (was_enough) next_region_ = std::min(2 * next_region_, kMaxRequest);
      regions_[*address] = bytes;
      return Extent{*address, *address + bytes};
    }
    return std::nullopt;
  }

  std::size_t next_region_;
  FreeList free_;
  FreeList::Segments regions_;
};

}  // namespace

PolicyFactory bfc_policy(std::string_view text) {
  PeerSettings settings(text);
  const Amount first_region = settings.amount("initial", 2 * kMiB);
  settings.finish();
  return factory_of<Bfc>(first_region);
}

}  // namespace caulk::replay

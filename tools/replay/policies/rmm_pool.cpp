// The pool_memory_resource of RMM 26.10, over cudaMalloc.
#include <algorithm>
#include <deque>

#include "tools/replay/policies/free_list.hpp"
#include "tools/replay/policies/peer.hpp"

namespace caulk::replay {
namespace {

constexpr std::size_t kRmmAlignment = 256;

struct Sizes {
  Amount initial;
  Amount maximum;
};

class RmmPool final : public PeerPolicy {
 public:
  RmmPool(std::shared_ptr<SimulatedDevice> device, Sizes sizes)
      : PeerPolicy(std::move(device)),
        initial_(round_up(sizes.initial.of(card_size()), kRmmAlignment)),
        maximum_(sizes.maximum.of(card_size())) {}

 private:
  struct StreamFreeList {
    Stream stream;
    FreeList list;
  };

  std::optional<Piece> take(std::size_t request, Stream stream) override {
    const std::size_t size = round_up(request, kRmmAlignment);
    if (initial_ > 0) {
      const std::optional<Extent> first = grow(initial_, initial_);
      if (!first) return std::nullopt;
      list_of({}).add(*first, segments_);
      initial_ = 0;
    }
    FreeList& own = list_of(stream);
    if (const auto block = own.take(size)) return split(*block, size, own);
    for (StreamFreeList& other : free_lists_) {
      const std::optional<Extent> block = other.list.take(size);
      if (!block) continue;
      order(stream, other.stream);
      return split(*block, size, other.list);
    }
    // Neighbours in different lists may be enough together.
    for (StreamFreeList& other : free_lists_) {
      if (other.stream == stream) continue;
      order(stream, other.stream);
      while (const auto block = other.list.take(0)) own.add(*block, segments_);
      if (const auto block = own.take(size)) return split(*block, size, own);
    }
    if (size <= maximum_) make_room(size, own);
    // The pool doubles, or goes halfway to its maximum.
    const std::size_t left = maximum_ - std::min(maximum_, pool_size_);
    const std::size_t step = maximum_ == kUnlimited ? pool_size_ : left / 2;
    const std::optional<Extent> block =
        size <= left ? grow(std::max(size, step), size) : std::nullopt;
    return block ? std::optional(split(*block, size, own)) : std::nullopt;
  }

  void give_back(Piece piece, Stream stream) override {
    list_of(stream).add({piece.address, piece.address + piece.size}, segments_);
  }

  Piece split(Extent block, std::size_t size, FreeList& home) {
    if (block.size() > size) home.add({block.begin + size, block.end}, segments_);
    return {block.begin, size};
  }

  // Only a pool at its maximum returns memory: wholly free segments, the lowest first.
  void make_room(std::size_t size, FreeList& merged) {
    for (auto each = segments_.begin(); each != segments_.end() && pool_size_ + size > maximum_;) {
      const auto [address, bytes] = *each;
      if (merged.take_exactly({address, address + bytes})) {
        release({address, bytes});
        pool_size_ -= bytes;
        each = segments_.erase(each);
      } else {
        ++each;
      }
    }
  }

  // On a full card it halves what it asks for, down to what it needs.
  std::optional<Extent> grow(std::size_t wanted, std::size_t needed) {
    for (; wanted > 0; wanted = wanted == needed ? 0 : std::max(needed, wanted / 2)) {
      const std::optional<Address> address = obtain(wanted);
      if (!address) continue;
      pool_size_ += wanted;
      segments_[*address] = wanted;
      return Extent{*address, *address + wanted};
    }
    return std::nullopt;
  }

  FreeList& list_of(Stream stream) {
    const auto found = std::ranges::find(free_lists_, stream, &StreamFreeList::stream);
    return found != free_lists_.end() ? found->list
                                      : free_lists_.emplace_back(StreamFreeList{stream, {}}).list;
  }

  // Obtained at the first request.
  std::size_t initial_;
  const std::size_t maximum_;
  std::size_t pool_size_ = 0;
  // RMM goes through the streams' lists by the addresses of their events. Here it is by age.
  std::deque<StreamFreeList> free_lists_;
  FreeList::Segments segments_;
};

}  // namespace

PolicyFactory rmm_pool_policy(std::string_view text) {
  PeerSettings settings(text);
  const Sizes sizes{settings.amount("initial", 0), settings.amount("maximum", kUnlimited)};
  settings.finish();
  return factory_of<RmmPool>(sizes);
}

}  // namespace caulk::replay

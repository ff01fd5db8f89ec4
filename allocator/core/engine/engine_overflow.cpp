// The part of Engine that lets a request overflow into host memory.
#include <algorithm>

#include "allocator/core/backings/probe.hpp"
#include "allocator/core/engine/engine.hpp"

namespace caulk::core {

std::unique_ptr<OverflowBacking> Engine::try_overflow() {
  if (options_.overflow == Amount{} || pages_ == nullptr) return nullptr;
  const ProbeResult probe = probe_host_pages(*device_);
  why_no_overflow_ = probe.why_not;
  if (probe.granularity == 0) return nullptr;
  return std::make_unique<OverflowBacking>(*device_, heap_, ledger_, budget_, probe.granularity,
                                           options_.overflow.of(budget_.card()));
}

// Whoever chooses segments needs memory that other processes or a network card can use.
std::size_t Engine::overflow_limit() const {
  return overflow_ != nullptr && wanted_backing_ == BackingKind::kPages ? overflow_->limit() : 0;
}

std::string Engine::why_no_overflow() const {
  if (options_.overflow == Amount{} || overflow_limit() > 0) return "";
  if (!why_no_overflow_.empty()) return why_no_overflow_;
  return overflow_ != nullptr && wanted_backing_ == BackingKind::kPages
             ? "its size is less than a page"
             : "it needs backing=pages";
}

// Other pools are for graphs and network cards. One would replay at the speed of the bus for good,
// and the other expects the card's memory.
bool Engine::may_overflow(const PoolArena& arena, std::size_t size) const {
  const std::size_t limit = overflow_limit();
  return limit > 0 && arena.pool.kind == PoolKind::kPrivate &&
         size <= available() + limit - ledger_.overflow();
}

void Engine::begin_overflow(Block& block, std::string_view place) {
  const std::size_t bytes = overflow_->bytes_on_host(block);
  const bool is_first = ledger_.overflow() == 0;
  block.has_slow_free = true;
  if (bytes == 0) return;
  ledger_.enter_overflow(bytes);
  most_in_spell_ = std::max(is_first ? 0 : most_in_spell_, ledger_.overflow());
  if (is_first) listener_.on_begin(bytes, place, ledger_.stats().allocations);
}

void Engine::end_overflow(const Block& block) {
  const std::size_t bytes = overflow_->bytes_on_host(block);
  if (bytes == 0) return;
  ledger_.enter_overflow_freed(bytes);
  if (ledger_.overflow() == 0) listener_.on_end(most_in_spell_, ledger_.stats().allocations);
}

}  // namespace caulk::core

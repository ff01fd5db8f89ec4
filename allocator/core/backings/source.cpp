#include "allocator/core/backings/source.hpp"

#include <utility>

namespace caulk::core {

void SourceBacking::attach(PoolId pool, std::shared_ptr<SegmentSource> source) {
  sources_[pool] = std::move(source);
}

std::optional<Loan> SourceBacking::loan_for(const PoolArena& arena, std::size_t size) const {
  const auto source = sources_.find(arena.pool.id);
  if (source == sources_.end()) return std::nullopt;
  return Loan{source->second, arena.pool.id, arena.stream.handle, preferred_segment_size(size)};
}

Block* SourceBacking::accept(const Loan& granted, PoolArena& arena) {
  const Address start = address_of(granted.pointer);
  if (heap_.block_containing(start) != nullptr) {
    throw Error(ErrorCode::kInvalidArgument,
                "a pool's source gave memory that is already this allocator's");
  }
  Block* const segment = adopt(arena, {start, start + granted.size});
  ledger_.enter_loan(granted.size);
  return segment;
}

Loan SourceBacking::loan_of(const Block& first, const Extent& segment) const {
  const PoolArena& arena = arena_of(first);
  return {sources_.at(arena.pool.id), arena.pool.id, arena.stream.handle, segment.size(),
          pointer_to(segment.begin)};
}

std::vector<Loan> SourceBacking::end_idle_loans(Fencer& fencer) {
  const std::vector<Block*> segments = releasable_segments();
  if (!segments.empty()) fencer.wait_for_device();
  std::vector<Loan> loans;
  loans.reserve(segments.size());
  for (Block* const segment : segments) {
    loans.push_back(loan_of(*segment, segment->extent()));
    ledger_.enter_repayment(segment->size);
    forget(segment);
  }
  return loans;
}

SourceBacking::Sources SourceBacking::detach_unused(const PoolTable& pools) {
  Sources unused;
  for (auto& [pool, source] : sources_) {
    if (!pools.all().contains(pool)) unused.push_back(std::move(source));
  }
  std::erase_if(sources_, [](const auto& entry) { return entry.second == nullptr; });
  return unused;
}

void SourceBacking::release_all() {
  for (const auto& [start, span] : heap_.spans()) {
    if (owns(*span.first)) loan_of(*span.first, {start, span.end}).repay();
  }
}

}  // namespace caulk::core

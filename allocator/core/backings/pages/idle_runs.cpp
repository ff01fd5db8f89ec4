#include "allocator/core/backings/pages/idle_runs.hpp"

namespace caulk::core {

// A spare node has a size of 0, so its stale arena is never looked at.
bool IdleRuns::is_run(const Block& block) {
  return is_free(&block) && block.size > block.stranded() && block.arena->rules.has_pages() &&
         arena_of(block).pool.gives_up_pages();
}

IdleRuns::Place IdleRuns::place_of(const IdleRun& run) {
  return {run.ownership, run.stream->slot, run.freed_at, run.pages.begin};
}

// All the old entries go first, since a new one may start where an old one did.
void IdleRuns::refresh() {
  for (const Block* const block : heap_.changes()) remove(block);
  for (Block* const block : heap_.changes()) {
    if (is_run(*block)) add(*block);
  }
  heap_.forget_changes();
}

void IdleRuns::add(Block& block) {
  const PoolArena& arena = arena_of(block);
  const IdleRun run{&block, block.whole_pages(), block.freed_at, &arena.stream,
                    arena.pool.is_released() ? Ownership::kLeftover : Ownership::kCached};
  starts_[&block] = run.pages.begin;
  runs_[run.pages.begin] = run;
  if (const std::optional<Head> head = head_of(run)) heads_.erase(*head);
  queues_.insert(place_of(run));
  if (const std::optional<Head> head = head_of(run)) heads_[*head] = run.stream;
}

void IdleRuns::remove(const Block* block) {
  const auto start = starts_.extract(block);
  if (start.empty()) return;
  const IdleRun run = runs_.at(start.mapped());
  if (const std::optional<Head> head = head_of(run)) heads_.erase(*head);
  queues_.erase(place_of(run));
  runs_.erase(run.pages.begin);
  if (const std::optional<Head> head = head_of(run)) heads_[*head] = run.stream;
}

// The head of the queue that `run` belongs in, unless that is empty.
std::optional<IdleRuns::Head> IdleRuns::head_of(const IdleRun& run) const {
  std::optional<Head> head;
  for_each_run(run.ownership, *run.stream, [&](const IdleRun& first) {
    head = {first.ownership, first.freed_at, first.stream->slot};
    return false;
  });
  return head;
}

bool IdleRuns::has_any(Ownership ownership) const {
  const auto head = heads_.lower_bound(Head{ownership, Tick{}, 0});
  return head != heads_.end() && std::get<Ownership>(head->first) == ownership;
}

const IdleRun* IdleRuns::find(Address address) const {
  const auto above = runs_.upper_bound(address);
  if (above == runs_.begin()) return nullptr;
  const IdleRun& run = std::prev(above)->second;
  return run.pages.contains(address) ? &run : nullptr;
}

void IdleRuns::for_each_stream(Ownership ownership,
                               absl::FunctionRef<bool(StreamState&)> visit) const {
  for (auto head = heads_.lower_bound(Head{ownership, Tick{}, 0}); head != heads_.end(); ++head) {
    if (std::get<Ownership>(head->first) != ownership || !visit(*head->second)) return;
  }
}

void IdleRuns::for_each_run(Ownership ownership, const StreamState& stream,
                            absl::FunctionRef<bool(const IdleRun&)> visit) const {
  for (auto place = queues_.lower_bound(Place{ownership, stream.slot, Tick{}, Address{}});
       place != queues_.end(); ++place) {
    const auto& [its_ownership, slot, freed_at, start] = *place;
    if (its_ownership != ownership || slot != stream.slot || !visit(runs_.at(start))) return;
  }
}

// Every block that has not changed since the last refresh must be indexed just as it is.
void IdleRuns::verify() const {
  heap_.for_each_block([&](const Block& block) {
    if (block.is_noted(Noted::kInChanges)) return;
    CAULK_VERIFY(is_run(block) == starts_.contains(&block));
    if (!is_run(block)) return;
    const IdleRun& run = runs_.at(starts_.at(&block));
    CAULK_VERIFY(run.block == &block && run.freed_at == block.freed_at);
    CAULK_VERIFY(run.pages.begin == block.whole_pages().begin);
    CAULK_VERIFY(run.pages.end == block.whole_pages().end);
    CAULK_VERIFY((run.ownership == Ownership::kLeftover) == arena_of(block).pool.is_released());
  });
  for (const auto& [start, run] : runs_) {
    const std::optional<Head> head = head_of(run);
    CAULK_VERIFY(queues_.contains(place_of(run)) && head && heads_.contains(*head));
  }
  CAULK_VERIFY(runs_.size() == starts_.size() && runs_.size() == queues_.size());
}

}  // namespace caulk::core

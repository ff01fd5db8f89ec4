#include "allocator/core/engine/engine.hpp"

#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "allocator/base/text.hpp"
#include "allocator/core/backings/pages/page_backing.hpp"
#include "allocator/core/backings/probe.hpp"

namespace caulk::core {
namespace {

std::string why_not_live(const Block* block, Address address) {
  if (block == nullptr || block->state == BlockState::kVacant) {
    return "it is not this allocator's: a foreign pointer, another GPU's, or one long since freed";
  }
  if (block->state != BlockState::kLive) return "it is already free (a double free?)";
  return absl::StrCat("it points ", address - block->address, " bytes into the block at ",
                      to_hex(block->address));
}

}  // namespace

Engine::Engine(std::shared_ptr<Device> device, const Options& options)
    : device_(std::move(device)), options_(options) {}

Engine::~Engine() {
  try {
    const DeviceScope scope(*device_);
    streams_.synchronize_device();
    fences_.destroy_events();
    for (Backing* const backing : backings_) backing->release_all();
  } catch (const std::exception&) {
    // The context is broken or gone, or a source has failed, and a destructor has nobody to tell.
    return;
  }
}

std::unique_ptr<Backing> Engine::try_pages() {
  if (wanted_backing_ != BackingKind::kPages) return nullptr;
  const ProbeResult probe = probe_pages(*device_);
  why_no_pages_ = probe.why_not;
  if (probe.granularity == 0) return nullptr;
  return std::make_unique<PageBacking>(*device_, heap_, ledger_, budget_, fences_, streams_,
                                       PageCutter(options_, budget_, probe.granularity));
}

// No request can use what overflow has left. Idle segments are released before idle pages, which
// can be put to use without a release.
std::vector<Backing*> Engine::list_backings() {
  std::vector<Backing*> backings = {overflow_.get(), &segments_, pages_.get(), &sources_};
  std::erase(backings, nullptr);
  return backings;
}

Backing& Engine::backing_for(PoolKind kind) {
  const bool may_use_pages = kind == PoolKind::kGraph
                                 ? options_.graph_backing == BackingKind::kPages
                                 : !needs_segments(kind);
  return may_use_pages && wanted_backing_ == BackingKind::kPages && pages_ != nullptr ? *pages_
                                                                                      : segments_;
}

void Engine::set_backing(BackingKind backing) {
  if (std::exchange(wanted_backing_, backing) != backing) apply_backing();
}

void Engine::apply_backing() {
  if (has_yet_to_try_pages()) {
    // The trial unmaps, so the end of the capture comes back here.
    if (fences_.has_open_capture()) return;
    pages_ = try_pages();
    overflow_ = try_overflow();
    backings_ = list_backings();
  }
  for (auto& [id, pool] : pools_.all()) {
    if (!needs_segments(pool.kind)) pool.switch_to(backing_for(pool.kind));
  }
  const bool uses_pages = backing().kind == BackingKind::kPages;
  recorder_.record({.action = uses_pages ? Action::kUsePages : Action::kUseSegments});
  for (const int peer : peers_) enable_peer_access(peer);
}

Address Engine::refill(const Request& request, std::optional<Loan>& loan) {
  const DeviceScope scope(*device_);
  const std::size_t size = size_for(request.bytes);
  PoolArena& arena = arena_for(request, size);
  const Fences::Visit visit(fences_, arena.stream);
  Block* const block = recovery_.refill(arena, size);
  pools_.forget_spent();
  if (block != nullptr) return hand_out(block, size, request.bytes, arena);
  loan = sources_.loan_for(arena, size);
  if (!loan) ledger_.enter_retry();
  return {};
}

Address Engine::recover(const Request& request, std::optional<Shortage>& shortage) {
  return last_steps(request, ledger_.overflow() == 0 ? &shortage : nullptr, "");
}

Address Engine::recover_or_overflow(const Request& request, std::string_view place) {
  return last_steps(request, nullptr, place);
}

Address Engine::last_steps(const Request& request, std::optional<Shortage>* stop,
                           std::string_view place) {
  const DeviceScope scope(*device_);
  const std::size_t size = size_for(request.bytes);
  PoolArena& arena = arena_for(request, size);
  const Fences::Visit visit(fences_, arena.stream);
  Block* block = recovery_.recover(arena, size);
  if (block == nullptr && may_overflow(arena, size)) {
    if (stop != nullptr) {
      ledger_.enter_shortage(stop->emplace(shortage_for(request.bytes, arena)), size, arena);
      return {};
    }
    block = recovery_.overflow(arena, size, *overflow_);
  }
  pools_.forget_spent();
  if (block == nullptr) {
    const Shortage shortage = shortage_for(request.bytes, arena);
    ledger_.enter_refusal(shortage, size, arena);
    throw OutOfMemory(shortage);
  }
  const Address address = hand_out(block, size, request.bytes, arena);
  if (block->arena->rules.is_overflow) begin_overflow(*block, place);
  // A block borrowed from another stream must not go back to it before this one is done.
  if (&arena_of(*block).stream != &arena.stream) {
    arena.stream.has_borrowed = true;
    deferred_.share(*block, arena.stream);
  }
  return address;
}

void Engine::free_with_care(Block& block) {
  block.needs_care = false;
  if (block.arena->rules.is_overflow) end_overflow(block);
  deferred_.is_shared(block) ? deferred_.defer(block) : recycle(block);
}

void Engine::throw_bad_pointer(const char* verb, Address address) const {
  throw Error(ErrorCode::kInvalidPointer,
              absl::StrCat("cannot ", verb, " ", to_hex(address), " on GPU ", device_->ordinal(),
                           ": ", why_not_live(heap_.block_containing(address), address)));
}

bool Engine::record_stream(Address address, Stream stream) {
  Block* const block = heap_.block_containing(address);
  if (block == nullptr || block->state != BlockState::kLive) return address == Address{};
  StreamState& state = streams_.get(stream);
  if (&arena_of(*block).stream != &state) deferred_.share(*block, state);
  recorder_.record({.action = Action::kRecordStream,
                    .address = block->address,
                    .stream = state.number,
                    .handle = stream});
  return true;
}

void Engine::retire_stream(Stream stream) {
  if (StreamState* const state = streams_.find(stream)) streams_.retire(*state);
}

void Engine::empty_cache(Sweep sweep) {
  const DeviceScope scope(*device_);
  if (fences_.is_any_capturing()) return;
  recovery_.release_idle(sweep);
  if (overflow_ != nullptr && sweep == Sweep::kAll) overflow_->release_kept_pages();
  pools_.forget_spent();
  // After the frees that it completed, so that a replay releases their memory too.
  recorder_.record(
      {.action = sweep == Sweep::kAll ? Action::kEmptyCache : Action::kEmptyReleasedPools});
}

void Engine::enable_peer_access(int peer) {
  if (peer < 0) throw Error(ErrorCode::kInvalidArgument, absl::StrCat("there is no GPU ", peer));
  const DeviceScope scope(*device_);
  for (Backing* const backing : backings_) backing->enable_peer_access(peer);
  peers_.insert(peer);
}

void Engine::set_limit(Amount limit) {
  const bool is_share = limit.share >= 0 && limit.share <= 1;
  if (!is_share) throw Error(ErrorCode::kInvalidArgument, "a limit's share must be from 0 to 1");
  budget_.set_limit(limit);
  recorder_.record({.action = Action::kSetLimit, .size = budget_.limit()});
}

}  // namespace caulk::core

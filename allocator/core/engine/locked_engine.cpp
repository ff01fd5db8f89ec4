#include "allocator/core/engine/locked_engine.hpp"

#include <variant>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "caulk/sizes.hpp"

namespace caulk::core {
namespace {

// A callback that allocates must not start itself again. Each caller's lambda has its own flag.
template <typename Callback>
void unless_running(Callback callback) {
  thread_local bool is_running = false;
  if (std::exchange(is_running, true)) return;
  const absl::Cleanup finish = [] { is_running = false; };
  callback();
}

}  // namespace

Address LockedEngine::allocate_nothing_or_throw(std::size_t bytes) {
  if (bytes == 0) return {};
  throw Error(ErrorCode::kInvalidArgument,
              absl::StrCat("cannot allocate ", bytes, " bytes: the most is ",
                           format_size(kMaxRequest), ", so this size has probably overflowed"));
}

// Each turn leads to a later stage, brings a loan that serves the request, or repays loans. So the
// loop ends.
Address LockedEngine::allocate_after_miss(const Request& request,
                                          std::unique_ptr<Shortage>* refusal) {
  PendingRequest pending{request};
  const absl::Cleanup repay_if_unused = [&] {
    if (pending.granted) pending.granted->repay();
  };
  for (;;) {
    Answer answer = change([&](Engine& engine) { return engine.try_serve(pending); });
    if (const Address* const address = std::get_if<Address>(&answer)) {
      if (pending.stage == Stage::kOverflow) listener_.after_request();
      return *address;
    }
    if (Shortage* const shortage = std::get_if<Shortage>(&answer)) {
      if (refusal == nullptr) throw OutOfMemory(*shortage);
      *refusal = std::make_unique<Shortage>(std::move(*shortage));
      return {};
    }
    if (const Loan* const loan = std::get_if<Loan>(&answer)) {
      ask_source(*loan, pending);
    } else if (const auto* const overflow = std::get_if<NeedsOverflow>(&answer)) {
      announce_overflow(*overflow, pending);
    } else if (std::holds_alternative<NeedsRepayment>(answer)) {
      repay_idle_loans();
    } else {
      let_program_free_memory(pending);
    }
  }
}

// Programs free in destructors, so a damaged allocator ignores a free.
void LockedEngine::refuse_free(Address address) {
  if (is_whole()) use([=](Engine& engine) { engine.throw_bad_pointer("free", address); });
}

void LockedEngine::ask_source(Loan loan, PendingRequest& pending) {
  // The scopes may change while the lock is dropped, and the request must follow its loan.
  pending.request.pool = loan.pool;
  if (loan.ask()) {
    pending.granted = std::move(loan);
  } else if (std::exchange(pending.was_refused_a_loan, true)) {
    pending.stage = Stage::kLastResorts;
  } else {
    // The source draws on the same card as the program and the cache.
    run_free_memory_callbacks();
    empty_cache(Sweep::kAll);
  }
}

void LockedEngine::let_program_free_memory(PendingRequest& pending) {
  pending.stage = Stage::kLastResorts;
  run_free_memory_callbacks();
  repay_idle_loans();
  if (options_.overflow == Amount{}) return;
  const auto allows = callbacks_.use([](const Callbacks& all) { return all.allows_overflow; });
  pending.is_overflow_allowed = !allows || allows();
}

void LockedEngine::announce_overflow(const NeedsOverflow& overflow, PendingRequest& pending) {
  pending.stage = Stage::kOverflow;
  const auto hook = callbacks_.use([](const Callbacks& all) { return all.before_overflow; });
  if (hook && overflow.new_spell)
    unless_running([&] { pending.place = hook(*overflow.new_spell); });
}

void LockedEngine::set_overflow_hooks(OverflowHooks hooks) {
  callbacks_.use([&](Callbacks& callbacks) {
    callbacks.before_overflow.swap(hooks.before);
    callbacks.allows_overflow.swap(hooks.allows);
  });
}

void LockedEngine::add_free_memory_callback(FreeMemoryCallback callback) {
  if (!callback) throw Error(ErrorCode::kInvalidArgument, "the free-memory callback is empty");
  callbacks_.use(
      [&](Callbacks& callbacks) { callbacks.free_memory.push_back(std::move(callback)); });
}

void LockedEngine::run_free_memory_callbacks() {
  unless_running([&] {
    const auto callbacks = callbacks_.use([](const Callbacks& all) { return all.free_memory; });
    for (const FreeMemoryCallback& callback : callbacks) callback();
  });
}

void LockedEngine::repay_idle_loans() {
  SourceBacking::Sources unused;
  for (const Loan& loan : change([&](Engine& engine) { return engine.end_idle_loans(unused); })) {
    loan.repay();
  }
}

void LockedEngine::empty_cache(Sweep sweep) {
  change([=](Engine& engine) { engine.empty_cache(sweep); });
  repay_idle_loans();
}

void LockedEngine::synchronize(Stream stream) {
  const DeviceScope scope(*device_);
  device_->synchronize_stream(stream);
}

}  // namespace caulk::core

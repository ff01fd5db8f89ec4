#include "allocator/core/engine/locked_engine.hpp"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "caulk/sizes.hpp"

namespace caulk::core {

Address LockedEngine::allocate_nothing_or_throw(std::size_t bytes) {
  if (bytes == 0) return {};
  throw Error(ErrorCode::kInvalidArgument,
              absl::StrCat("cannot allocate ", bytes, " bytes: the most is ",
                           format_size(kMaxRequest), ", so this size has probably overflowed"));
}

// The program gets its turn between the routine remedies and the last resorts, and again before
// overflow.
Address LockedEngine::allocate_after_miss(Request request) {
  std::optional<Loan> loan;
  const Address address = change([&](Engine& engine) { return engine.refill(request, loan); });
  if (address != Address{}) return address;

  if (loan) {
    // The scopes may change while the lock is dropped, and the request must follow its loan.
    request.pool = loan->pool;
    take_loan(*loan, request.bytes);
  } else {
    run_free_memory_callbacks();
    repay_idle_loans();
  }
  std::optional<Shortage> shortage;
  const Address recovered =
      change([&](Engine& engine) { return engine.recover(request, shortage); });
  if (!shortage) return recovered;

  const std::string place = run_overflow_hook(*shortage);
  return change([&](Engine& engine) { return engine.recover_or_overflow(request, place); });
}

void LockedEngine::set_overflow_hooks(OverflowHooks hooks) {
  callbacks_.use([&](Callbacks& callbacks) { callbacks.before_overflow.swap(hooks.before); });
  change([&](Engine& engine) { engine.reporter().speak_through(std::move(hooks.say)); });
}

std::string LockedEngine::run_overflow_hook(const Shortage& shortage) {
  // A hook that allocates must not start itself again.
  thread_local bool running = false;
  const auto hook = callbacks_.use([](const Callbacks& all) { return all.before_overflow; });
  if (running || !hook) return "";
  running = true;
  const absl::Cleanup finish = [] { running = false; };
  return hook(shortage);
}

void LockedEngine::add_free_memory_callback(FreeMemoryCallback callback) {
  if (!callback) throw Error(ErrorCode::kInvalidArgument, "the free-memory callback is empty");
  callbacks_.use(
      [&](Callbacks& callbacks) { callbacks.free_memory.push_back(std::move(callback)); });
}

void LockedEngine::run_free_memory_callbacks() {
  // A callback that allocates must not start the callbacks again.
  thread_local bool running = false;
  if (running) return;
  const auto callbacks = callbacks_.use([](const Callbacks& all) { return all.free_memory; });
  running = true;
  const absl::Cleanup finish = [] { running = false; };
  for (const FreeMemoryCallback& callback : callbacks) callback();
}

void LockedEngine::take_loan(Loan loan, std::size_t request) {
  if (!loan.ask()) {
    // The source draws on the same card as the cache.
    empty_cache(Sweep::kAll);
    if (!loan.ask()) return;
  }
  try {
    change([&](Engine& engine) { engine.accept_loan(loan, request); });
  } catch (...) {
    loan.repay();
    throw;
  }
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

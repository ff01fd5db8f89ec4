// State that can be reached only under its lock, and only while it is whole.
//
// Two things can leave state half changed: the host's heap can run out in the middle of a change,
// and the process can fork while another thread is making one. After either, the state is never
// read again, not even by its destructor, and each use throws an error that says why.
#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "allocator/base/nap_lock.hpp"

namespace caulk {

// A lock that knows whether what it guards can be trusted.
class ABSL_LOCKABLE Guard {
 public:
  // `subject` names the state in messages, such as "the allocator".
  explicit Guard(const char* subject);
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard();

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }

  bool is_whole() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) { return damage_ == Damage::kNone; }
  void note_host_shortage() ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) { damage_ = Damage::kHostShortage; }
  [[noreturn]] void throw_damage() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(this);

 private:
  enum class Damage : std::uint8_t { kNone, kHostShortage, kFork };
  class Roll;

  Damage damage_ = Damage::kNone;
  NapLock lock_;
  const char* const subject_;
};

class ABSL_SCOPED_LOCKABLE Lock {
 public:
  explicit Lock(Guard& guard) ABSL_EXCLUSIVE_LOCK_FUNCTION(guard) : guard_(guard) { guard_.lock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() ABSL_UNLOCK_FUNCTION() { guard_.unlock(); }

 private:
  Guard& guard_;
};

template <typename State>
class Guarded {
 public:
  template <typename... Arguments>
  explicit Guarded(const char* subject, Arguments&&... arguments)
      : guard_(subject), slot_(std::in_place, std::forward<Arguments>(arguments)...) {}
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  // No other thread is left, and the state's destructor may call the program, so it runs unlocked.
  ~Guarded() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (guard_.is_whole()) std::destroy_at(&slot_.state);
  }

  // Runs `body(state)`, for a body that leaves the state whole whatever it throws.
  template <typename Body>
  auto use(Body body) ABSL_LOCKS_EXCLUDED(guard_) {
    const Lock lock(guard_);
    if (!guard_.is_whole()) guard_.throw_damage();
    return body(slot_.state);
  }

  // Runs `body(state)`, for a body that std::bad_alloc could stop halfway. That includes any that
  // adds to one of Abseil's containers, which do not survive it.
  template <typename Body>
  auto change(Body body) ABSL_LOCKS_EXCLUDED(guard_) {
    const Lock lock(guard_);
    if (!guard_.is_whole()) guard_.throw_damage();
    return watch(body);
  }

  // As `change`, but gives `otherwise` in place of the error, for callers such as destructors.
  template <typename Result, typename Body>
  Result change_or(Result otherwise, Body body) ABSL_LOCKS_EXCLUDED(guard_) {
    const Lock lock(guard_);
    if (!guard_.is_whole()) [[unlikely]] {
      return otherwise;
    }
    try {
      return watch(body);
    } catch (const std::bad_alloc&) {
      return otherwise;
    }
  }

  // As `change_or`, for a body with no result.
  template <typename Body>
  void change_if_whole(Body body) ABSL_LOCKS_EXCLUDED(guard_) {
    change_or(false, [&](State& state) { return body(state), true; });
  }

  bool is_whole() ABSL_LOCKS_EXCLUDED(guard_) {
    const Lock lock(guard_);
    return guard_.is_whole();
  }

 private:
  // A union does not destroy its member, which leaves that choice to ~Guarded.
  union Slot {
    template <typename... Arguments>
    explicit Slot(std::in_place_t /*tag*/, Arguments&&... arguments)
        : state(std::forward<Arguments>(arguments)...) {}
    ~Slot() {}

    State state;
  };

  template <typename Body>
  auto watch(Body& body) ABSL_EXCLUSIVE_LOCKS_REQUIRED(guard_) {
    try {
      return body(slot_.state);
    } catch (const std::bad_alloc&) {
      guard_.note_host_shortage();
      throw;
    }
  }

  Guard guard_;
  Slot slot_ ABSL_GUARDED_BY(guard_);
};

}  // namespace caulk

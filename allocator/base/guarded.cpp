#include "allocator/base/guarded.hpp"

#include <pthread.h>

#include <mutex>
#include <set>
#include <string>

#include "caulk/error.hpp"

namespace caulk {

// Every guard of the process, so that a forked child can free the locks of threads that it lacks.
// Making the fork wait for each lock would be simpler, but a holder may be waiting for the GPU,
// and the GPU for the thread that forks.
class Guard::Roll {
 public:
  // Never destroyed, since guards are still in use during exit.
  static Roll& get() {
    static auto* const roll = new Roll;
    return *roll;
  }

  void add(Guard* guard) {
    const std::lock_guard lock(mutex_);
    guards_.insert(guard);
  }

  void remove(Guard* guard) {
    const std::lock_guard lock(mutex_);
    guards_.erase(guard);
  }

 private:
  Roll() {
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                   [] { get().resume_in_child(); });
  }

  void resume_in_child() {
    for (Guard* const guard : guards_) {
      if (guard->lock_.is_held()) guard->damage_ = Damage::kFork;
      // A new lock has no holder, and none of the parent's threads in its queue.
      std::construct_at(&guard->lock_);
    }
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::set<Guard*> guards_;
};

Guard::Guard(const char* subject) : subject_(subject) { Roll::get().add(this); }

Guard::~Guard() { Roll::get().remove(this); }

void Guard::throw_damage() const {
  const char* const cause = damage_ == Damage::kFork
                                ? "the process forked while another thread was using it"
                                : "the host ran out of memory in the middle of a change to it";
  throw Error(ErrorCode::kInternal, std::string(subject_) + " cannot be used any more: " + cause);
}

}  // namespace caulk

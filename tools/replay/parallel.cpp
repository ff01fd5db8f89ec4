#include "tools/replay/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <semaphore>
#include <system_error>
#include <thread>
#include <vector>

#include "caulk/error.hpp"

namespace caulk::replay {
namespace {

std::size_t cpus_of_affinity() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0) return std::thread::hardware_concurrency();
  return static_cast<std::size_t>(CPU_COUNT(&cpus));
}

// A container sees its own control group at the root. With no quota, the file has "max" or -1.
std::size_t cpus_of_quota() {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<std::size_t>((quota - 1) / period + 1) : kUnlimited;
}

// The main thread has one of its own.
std::counting_semaphore<>& idle_cpus() {
  static std::counting_semaphore<> idle(static_cast<std::ptrdiff_t>(usable_cpus() - 1));
  return idle;
}

}  // namespace

std::size_t usable_cpus() {
  static const std::size_t count =
      std::max<std::size_t>(std::min(cpus_of_affinity(), cpus_of_quota()), 1);
  return count;
}

void run_in_parallel(std::size_t count, trace::Meter& meter,
                     const std::function<void(std::size_t)>& job, std::size_t most_at_once) {
  meter.done = 0;
  meter.total = count;
  std::atomic<std::size_t> next{0};
  std::vector<std::exception_ptr> errors(count);
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++, ++meter.done) {
      try {
        job(index);
      } catch (const Error&) {
        errors[index] = std::current_exception();
        // Every lower index has been taken, so the rest cannot change which error is passed on.
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min(count, most_at_once) && idle_cpus().try_acquire()) {
        helpers.emplace_back([&] {
          work();
          idle_cpus().release();
        });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads, so those that have started do it all.
    }
    work();
  }
  for (const std::exception_ptr& error : errors) {
    if (error != nullptr) std::rethrow_exception(error);
  }
}

}  // namespace caulk::replay

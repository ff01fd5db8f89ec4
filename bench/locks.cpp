// The allocator's lock beside a futex lock, std::mutex. Cases are named LOCK/lock/THREADS.
#include "bench/locks.hpp"

#include <benchmark/benchmark.h>

#include <cstdint>
#include <mutex>
#include <string>

#include "allocator/base/nap_lock.hpp"

namespace caulk::bench {
namespace {

// A chain of multiplications that lasts about as long as the fast path's own work.
void work_on(std::uint64_t& state) {
  constexpr int kSteps = 16;
  for (int i = 0; i < kSteps; ++i) benchmark::DoNotOptimize(state = state * state + 1);
}

template <typename Mutex>
void take_turns(benchmark::State& state) {
  static Mutex mutex;
  static std::uint64_t guarded = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    const std::lock_guard lock(mutex);
    work_on(guarded);
  }
}

template <typename Mutex>
void add_cases_of(const std::string& name) {
  for (const int threads : {1, 2}) {
    benchmark::RegisterBenchmark((name + "/lock/" + std::to_string(threads)).c_str(),
                                 take_turns<Mutex>)
        ->Threads(threads)
        ->UseRealTime();
  }
}

}  // namespace

void add_lock_cases() {
  add_cases_of<NapLock>("nap-lock");
  add_cases_of<std::mutex>("futex-lock");
}

}  // namespace caulk::bench

// Runs independent jobs on all cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <thread>
#include <vector>

#include "tools/trace/io/input.hpp"

namespace caulk::replay {

// Calls `job` with each index below `count`, counting them on `meter`. It passes on an exception.
template <typename Job>
void run_in_parallel(std::size_t count, trace::Meter& meter, Job job) {
  meter.done = 0;
  meter.total = count;
  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++, ++meter.done) job(index);
  };
  std::vector<std::future<void>> workers(
      std::min<std::size_t>(count, std::max(std::thread::hardware_concurrency(), 1U)));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace caulk::replay

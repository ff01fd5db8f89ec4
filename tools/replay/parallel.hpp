// Runs independent jobs on all cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <system_error>
#include <thread>
#include <vector>

#include "caulk/error.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::replay {

// Calls `job` with each index below `count`, counting them on `meter`. It passes on an `Error`. Any
// other exception is left uncaught, as std::bad_alloc must be.
template <typename Job>
void run_in_parallel(std::size_t count, trace::Meter& meter, Job job) {
  meter.done = 0;
  meter.total = count;
  std::atomic<std::size_t> next{0};
  const auto work = [&](std::exception_ptr& error) {
    try {
      for (std::size_t index = next++; index < count; index = next++, ++meter.done) job(index);
    } catch (const Error&) {
      error = std::current_exception();
    }
  };
  std::vector<std::exception_ptr> errors(std::max(std::thread::hardware_concurrency(), 1U));
  {
    std::vector<std::jthread> helpers;
    try {
      for (std::size_t i = 1; i < std::min(count, errors.size()); ++i) {
        helpers.emplace_back(work, std::ref(errors[i]));
      }
    } catch (const std::system_error&) {
      // The system allows no more threads, so those that have started do it all.
    }
    work(errors.front());
  }
  for (const std::exception_ptr& error : errors) {
    if (error != nullptr) std::rethrow_exception(error);
  }
}

}  // namespace caulk::replay

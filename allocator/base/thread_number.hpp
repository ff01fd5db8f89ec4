#pragma once

#include <atomic>
#include <cstdint>

namespace caulk {

// Never 0 and, unlike std::thread::id, never reused: a dead thread's stream may still be working.
inline std::uint64_t this_thread_number() {
  static std::atomic<std::uint64_t> count{0};
  thread_local const std::uint64_t number = ++count;
  return number;
}

}  // namespace caulk

#include "allocator/api/status.hpp"

#include <array>
#include <atomic>
#include <cstdio>
#include <exception>
#include <new>

#include "caulk/error.hpp"

namespace caulk {
namespace {

static_assert(CAULK_OUT_OF_MEMORY == static_cast<int>(ErrorCode::kOutOfMemory) &&
              CAULK_INTERNAL_ERROR == static_cast<int>(ErrorCode::kInternal));

// A plain array has no destructor, so it is still there for frees during a thread's exit.
thread_local std::array<char, 1024> last_error{};

void note(const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
}

}  // namespace

caulk_status note_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    note(error.what());
    return static_cast<caulk_status>(error.code());
  } catch (const std::bad_alloc&) {
    note("the host ran out of memory");
  } catch (const std::exception& error) {
    note(error.what());
  } catch (...) {
    note("a callback threw an unknown exception");
  }
  return CAULK_INTERNAL_ERROR;
}

// Bounded, because a search for the largest batch fails thousands of times on purpose.
void print_last_error() {
  constexpr std::uint64_t kMostMessages = 20;
  static std::atomic<std::uint64_t> printed{0};
  const std::uint64_t number = ++printed;
  if (number <= kMostMessages) std::fprintf(stderr, "caulk: %s\n", last_error.data());
  if (number == kMostMessages) std::fputs("caulk: further errors are not printed\n", stderr);
}

}  // namespace caulk

const char* caulk_last_error() { return caulk::last_error.data(); }

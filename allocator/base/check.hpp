// Three tiers of invariant checks, from free to costly.
#pragma once

namespace caulk {

[[noreturn]] void abort_on_broken_invariant(const char* condition, const char* file, int line);
[[noreturn]] void throw_broken_invariant(const char* condition, const char* file, int line);

}  // namespace caulk

// Always on. For states where going on could hand out memory twice.
#define CAULK_CHECK(condition) \
  ((condition) ? void() : ::caulk::abort_on_broken_invariant(#condition, __FILE__, __LINE__))

// On in checked builds, which the allocator's tests use. Cheap enough for the fast path.
#ifdef CAULK_CHECKED
#define CAULK_ASSERT(condition) CAULK_CHECK(condition)
#else
#define CAULK_ASSERT(condition) static_cast<void>(sizeof(!(condition)))
#endif

// For the full walks behind Allocator::check_invariants, which report and do not abort.
#define CAULK_VERIFY(condition) \
  ((condition) ? void() : ::caulk::throw_broken_invariant(#condition, __FILE__, __LINE__))

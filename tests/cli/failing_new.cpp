// Preloaded by test_host_memory.py. The call of operator new whose number is in CAULK_FAILING_NEW
// throws, counting from the start of main's work. With 0, the number of calls is printed at exit.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>

namespace {

std::atomic<unsigned long> calls{0};

unsigned long failing_call() {
  const char* const text = std::getenv("CAULK_FAILING_NEW");
  return text != nullptr ? std::strtoul(text, nullptr, 10) : 0;
}

// No program can answer for a failure before main, whose first act is to replace this handler.
bool has_main_begun() {
  static const std::terminate_handler at_start = std::get_terminate();
  return std::get_terminate() != at_start;
}

[[gnu::destructor]] void print_count() {
  if (failing_call() == 0) std::fprintf(stderr, "%lu\n", calls.load());
}

}  // namespace

// NOLINTBEGIN(*-no-malloc)
void* operator new(std::size_t size) {
  static const unsigned long failing = failing_call();
  if (has_main_begun() && ++calls == failing) throw std::bad_alloc();
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(*-no-malloc)

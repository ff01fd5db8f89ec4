// A program of its own, since it replaces operator new.
#include <cstdlib>
#include <new>
#include <random>

#include "tests/allocator/program.hpp"

namespace {
std::size_t heap_allocations = 0;
}

// NOLINTBEGIN(*-no-malloc, readability-inconsistent-declaration-parameter-name)
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++heap_allocations;
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc, readability-inconsistent-declaration-parameter-name)

namespace caulk::testing {
namespace {

TEST(FastPath, TouchesNeitherTheHostHeapNorTheDriver) {
  for (const char* options : {"backing=pages", "backing=segments"}) {
    Program program(options);
    const auto step = [&] {
      std::minstd_rand random(7);  // NOLINT(cert-*)
      std::array<void*, 3000> blocks{};
      for (int i = 0; i < 20000; ++i) {
        void*& block = blocks.at(random() % blocks.size());
        program.allocator.deallocate(block);
        block = program.allocator.allocate(1 + random() % (std::size_t{512} << random() % 15),
                                           i % 3 == 0 ? kStreamA : Stream{});
      }
      for (void* block : blocks) program.allocator.deallocate(block);
    };
    const std::size_t when_cold = heap_allocations;
    for (int i = 0; i < 8; ++i) step();
    const auto calls = program.device->report().calls;
    const std::size_t when_warm = heap_allocations;
    step();
    EXPECT_EQ(heap_allocations, when_warm) << options;
    EXPECT_GT(when_warm, when_cold);
    EXPECT_EQ(program.device->report().calls, calls) << options;
  }
}

}  // namespace
}  // namespace caulk::testing

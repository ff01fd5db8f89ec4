// The allocator's use of the host's heap. It is a program of its own, since it replaces operator
// new.
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <random>
#include <thread>

#include "tests/allocator/program.hpp"

namespace {
std::size_t heap_allocations = 0;
std::atomic<std::size_t> heap_bytes = 0;
// The one with this number fails.
std::size_t failing_allocation = 0;
}  // namespace

// NOLINTBEGIN(*-no-malloc, readability-inconsistent-declaration-parameter-name)
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  if (++heap_allocations == failing_allocation) throw std::bad_alloc();
  void* const memory = memalign(static_cast<std::size_t>(alignment), size);
  if (memory == nullptr) throw std::bad_alloc();
  heap_bytes += malloc_usable_size(memory);
  return memory;
}
[[gnu::noinline]] void* operator new(std::size_t size) {
  return operator new (size, std::align_val_t{alignof(std::max_align_t)});
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  heap_bytes -= malloc_usable_size(memory);
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  operator delete(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/,
                                       std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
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

// The host memory that each of many more runs of `request` keeps, once the allocator has warmed up.
template <typename Request>
std::size_t bytes_kept_by(Request request) {
  constexpr std::size_t kRuns = 2000;
  for (std::size_t run = 0; run < kRuns; ++run) request();
  const std::size_t when_warm = heap_bytes;
  for (std::size_t run = 0; run < kRuns; ++run) request();
  return (std::max(heap_bytes.load(), when_warm) - when_warm) / kRuns;
}

// An arena alone is 36 KiB. The simulated device keeps a little for each stream and page.
constexpr std::size_t kLittle = 2 * kKiB;

TEST(NothingPilesUp, FromReleasedPools) {
  Program program("");
  std::minstd_rand random(1);  // NOLINT(cert-*)
  const auto request = [&] {
    const PoolId pool = program.allocator.create_pool(PoolKind::kPrivate);
    const Stream stream = random() % 2 == 0 ? kStreamA : kForeignStream;
    for (const std::size_t most : {kMiB, 64 * kMiB}) {
      program.free(program.allocate(1 + random() % most, stream, pool));
    }
    program.allocator.release_pool(pool);
  };
  EXPECT_LT(bytes_kept_by(request), kLittle);
  EXPECT_LT(program.stats().reserved.peak, 4 * kGiB);
  EXPECT_LT(program.device->report().mappings, 2000);
  EXPECT_EQ(program.device->report().host_waits, 0);
}

TEST(NothingPilesUp, FromThreadsThatUsedTheirOwnStreamAndExited) {
  for (const char* options : {"backing=pages", "backing=segments"}) {
    Program program(options);
    const auto request = [&] {
      std::thread([&] {
        for (const std::size_t size : {kKiB, 3 * kMiB}) {
          program.free(program.allocate(size, Stream::per_thread()));
        }
      }).join();
    };
    EXPECT_LT(bytes_kept_by(request), kLittle) << options;
    EXPECT_LT(program.stats().reserved.peak, 4 * kGiB) << options;
  }
}

// A random program on a full card, with streams, pools and a trace. It goes on after any error.
class Survivor {
 public:
  explicit Survivor(const Options& options) : allocator_(device_, options) {
    allocator_.record_to(TraceWriter::open("/dev/null"));
  }

  void run() {
    for (int i = 0; i < 400; ++i) {
      try {
        step();
      } catch (const std::bad_alloc&) {
        continue;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kOutOfMemory) expect_clear(error);
      }
    }
    failing_allocation = 0;
    // Whatever has happened, a free does not throw.
    for (void* block : blocks_) allocator_.deallocate(block);
    try {
      allocator_.check_invariants();
    } catch (const Error& error) {
      expect_clear(error);
    }
  }

  bool was_refused = false;

 private:
  void expect_clear(const Error& error) {
    was_refused = true;
    EXPECT_EQ(error.code(), ErrorCode::kInternal);
    EXPECT_THAT(error.what(), ::testing::HasSubstr("the host ran out of memory"));
  }

  void step() {
    void*& block = blocks_.at(random_() % blocks_.size());
    const Stream stream = Stream::from_handle(random_() % 4 << 8);
    const std::size_t most = std::size_t{512} << random_() % 18;
    const std::size_t size = 1 + random_() % most;
    switch (random_() % 20) {
      case 0: return allocator_.empty_cache();
      case 1: return allocator_.inspect([](const std::vector<Region>&) {});
      case 2: return allocator_.check_invariants();
      case 3:
      case 4: return allocator_.record_stream(block, stream);
      case 5: {
        const PoolId pool = allocator_.create_pool(static_cast<PoolKind>(random_() % 3));
        allocator_.deallocate(allocator_.allocate(size, stream, pool));
        return allocator_.release_pool(pool);
      }
      default:
        allocator_.deallocate(std::exchange(block, nullptr));
        block = allocator_.allocate(size, stream);
    }
  }

  const std::shared_ptr<SimulatedDevice> device_ =
      SimulatedDevice::create({.capacity = 128 * kMiB});
  Allocator allocator_;
  std::minstd_rand random_{3};  // NOLINT(cert-*)
  std::array<void*, 40> blocks_{};
};

TEST(HostShortage, AtAnyPointTheAllocatorStaysIntactOrRefusesClearly) {
  for (const char* text : {"backing=pages", "backing=segments"}) {
    const Options options = Options::parse(text);
    const std::size_t before = heap_allocations;
    Survivor(options).run();
    const std::size_t points = heap_allocations - before;
    std::size_t refusals = 0;
    for (std::size_t point = 1; point <= points && !HasFailure(); ++point) {
      failing_allocation = heap_allocations + point;
      try {
        Survivor survivor(options);
        survivor.run();
        refusals += survivor.was_refused ? 1 : 0;
      } catch (const std::bad_alloc&) {
        // There never was an allocator.
        continue;
      }
    }
    EXPECT_GT(refusals, 0) << text;
    EXPECT_LT(refusals, points) << text;
  }
}

}  // namespace
}  // namespace caulk::testing

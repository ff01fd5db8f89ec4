// Seeded random operations from several threads at once, on two GPUs, with failing driver calls.
// CAULK_RANDOM_STEPS sets the number of steps for each set of options.
#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "tests/allocator/device_source.hpp"
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

constexpr int kThreads = 4;

// It runs under the allocator's lock, so the device sees blocks come and go in their true order.
class FeedOfBlocks final : public HistorySink {
 public:
  explicit FeedOfBlocks(SimulatedDevice& device) : device_(device) {}

  void record(const HistoryEvent& event) noexcept override {
    if (event.action == Action::kAllocate)
      device_.begin_block(event.address, event.size, event.handle);
    if (event.action == Action::kRecordStream) device_.use_block(event.address, event.handle);
    if (event.action == Action::kFree || event.action == Action::kFreePending)
      device_.end_block(event.address);
  }

 private:
  SimulatedDevice& device_;
};

struct BusyGpu {
  BusyGpu(std::shared_ptr<SimulatedDevice> its, const std::string& options)
      : device(std::move(its)), allocator(device, Options::parse(options)) {
    allocator.set_overflow_hooks({.say = nullptr});
    allocator.add_sink(std::make_shared<FeedOfBlocks>(*device));
    for (std::uintptr_t index = 1; index <= streams.size(); ++index) {
      const auto ordinal = static_cast<std::uintptr_t>(device->ordinal());
      device->create_stream(streams.at(index - 1) =
                                Stream::from_handle(ordinal << 12 | index << 8));
    }
  }

  const std::shared_ptr<SimulatedDevice> device;
  const std::shared_ptr<DeviceSource> source = std::make_shared<DeviceSource>(device);
  Allocator allocator;
  const PoolId lent_pool = allocator.create_pool(source);
  // Both allocators keep `streams[0]`, and neither keeps `streams[1]`.
  std::array<Stream, 2> streams;
};

class Crowd {
 public:
  Crowd(const std::string& options, bool has_old_driver)
      : card_{.capacity = 192 * kMiB, .can_record_all = !has_old_driver},
        first_(SimulatedDevice::create(card_), options),
        second_(
            first_.device->add_gpu(
                {.ordinal = 1, .capacity = card_.capacity, .can_record_all = card_.can_record_all}),
            options) {
    for (BusyGpu* const gpu : {&first_, &second_}) {
      gpu->allocator.enable_peer_access(1 - gpu->device->ordinal());
      for (BusyGpu* const owner : {&first_, &second_})
        gpu->allocator.keep_stream(owner->streams[0]);
    }
  }

  void work(unsigned seed, std::size_t steps) {
    std::mt19937_64 random(seed);
    for (std::size_t step = 0; step < steps; ++step) {
      try {
        act(random);
      } catch (const OutOfMemory&) {
        ++refusals_;
        for (int count = 0; count < 8; ++count) use_a_block(random);
      } catch (const DriverError& error) {
        ASSERT_THAT(error.what(), ::testing::HasSubstr("injected"));
        ++driver_errors_;
      }
    }
  }

  void finish() {
    for (BusyGpu* const gpu : {&first_, &second_}) gpu->device->clear_injected_failures();
    for (const auto& [gpu, pointer] : live_) gpu->allocator.deallocate(pointer);
    for (BusyGpu* const gpu : {&first_, &second_}) {
      gpu->allocator.release_pool(gpu->lent_pool);
      gpu->allocator.empty_cache();
      gpu->allocator.check_invariants();
      const DeviceReport report = gpu->device->report();
      EXPECT_EQ(report.first_hazard, "");
      EXPECT_EQ(report.used + report.host_used + report.mappings + report.reserved_addresses, 0);
    }
    EXPECT_GT(refusals_, 0);
    EXPECT_GT(driver_errors_, 0);
  }

 private:
  using Random = std::mt19937_64;

  BusyGpu& any_gpu(Random& random) { return random() % 2 == 0 ? first_ : second_; }

  void act(Random& random) {
    BusyGpu& gpu = any_gpu(random);
    if (random() % 40 == 0) {
      const auto call = static_cast<DriverCall>(random() % kDriverCallKinds);
      return gpu.device->inject_failure(call, random() % 3, InjectedError::kUnknown);
    }
    if (random() % 300 == 0) return gpu.allocator.empty_cache();
    if (random() % 100 == 0) return gpu.allocator.check_invariants();
    if (random() % 100 < 47) return use_a_block(random);

    const std::array streams = {Stream{}, gpu.streams[0], gpu.streams[1]};
    const Stream stream = streams.at(random() % streams.size());
    const bool is_lent = random() % 30 == 0;
    const double most_bits = is_lent ? 19 : 25;
    const auto size =
        static_cast<std::size_t>(std::exp2(std::uniform_real_distribution(8.0, most_bits)(random)));
    // Only the thread that has it can name a per-thread stream, so such a block is freed at once.
    if (random() % 20 == 0)
      return gpu.allocator.deallocate(gpu.allocator.allocate(size, Stream::per_thread()));
    void* const pointer =
        gpu.allocator.allocate(size, stream, is_lent ? gpu.lent_pool : PoolId::kDefault);
    const std::lock_guard lock(mutex_);
    live_.emplace_back(&gpu, pointer);
  }

  // Any thread's block, which it may first share with a stream of either GPU, and then frees.
  void use_a_block(Random& random) {
    std::unique_lock lock(mutex_);
    if (live_.empty()) return;
    std::swap(live_[random() % live_.size()], live_.back());
    const auto [gpu, pointer] = live_.back();
    live_.pop_back();
    lock.unlock();
    while (random() % 4 == 0)
      gpu->allocator.record_stream(pointer, any_gpu(random).streams.at(random() % 2));
    gpu->allocator.deallocate(pointer);
  }

  const SimulatedDeviceConfig card_;
  BusyGpu first_;
  BusyGpu second_;
  std::mutex mutex_;
  std::vector<std::pair<BusyGpu*, void*>> live_;
  std::atomic<std::size_t> refusals_{0};
  std::atomic<std::size_t> driver_errors_{0};
};

class RandomOperationsOfThreads : public ::testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Options, RandomOperationsOfThreads,
                         ::testing::Values("", "backing=segments", "overflow=32MiB"));

TEST_P(RandomOperationsOfThreads, CauseNoHazardAndLoseNothing) {
  constexpr std::size_t kStepsPerCrowd = 20000;
  const char* const wanted = std::getenv("CAULK_RANDOM_STEPS");
  const std::size_t steps = wanted != nullptr ? std::stoul(wanted) : 2 * kStepsPerCrowd;
  for (unsigned seed = 0; seed * kStepsPerCrowd < steps; ++seed) {
    Crowd crowd(GetParam(), /*has_old_driver=*/seed % 2 == 1);
    std::vector<std::thread> threads;
    threads.reserve(kThreads);
    for (unsigned thread = 0; thread < kThreads; ++thread)
      threads.emplace_back(
          [&, thread] { crowd.work(seed * kThreads + thread, kStepsPerCrowd / kThreads); });
    for (std::thread& thread : threads) thread.join();
    crowd.finish();
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace caulk::testing

// The time of one allocation or free in each real allocator, on the simulated GPU.
// Usage: latency [Google Benchmark's flags] [TRACE...]. Cases are named ALLOCATOR/KIND/DETAIL.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <random>
#include <thread>

#include "bench/locks.hpp"
#include "bench/script.hpp"
#include "bench/subjects/subject.hpp"
#include "caulk/types.hpp"

namespace caulk::bench {
namespace {

using benchmark::State;

// So that the caches are full, and no allocator is timed while it grows.
constexpr int kWarmUps = 4;
constexpr std::size_t kCard = 8 * kTiB;

class Performance {
 public:
  Performance(Subject& subject, const Script& script)
      : subject_(subject), script_(script), blocks_(script.slots) {}

  void take(const Step& step) {
    void*& block = blocks_[step.slot];
    if (step.is_free) {
      subject_.free(block, step.size, step.stream);
    } else if ((block = subject_.allocate(step.size, step.stream)) == nullptr) {
      std::abort();
    }
  }

  void play() {
    for (const Step& step : script_.steps) take(step);
  }

 private:
  Subject& subject_;
  const Script& script_;
  std::vector<void*> blocks_;
};

// Sets the counter `mean`, in seconds an operation.
template <typename Body>
void measure(State& state, std::size_t operations, Body body) {
  for (int i = 0; i < kWarmUps; ++i) body();
  for ([[maybe_unused]] const auto iteration : state) body();
  state.counters["mean"] = benchmark::Counter(
      static_cast<double>(operations),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
}

template <typename Body>
double percentile_of_steps(const Script& script, std::size_t percent, Body body) {
  std::vector<std::chrono::duration<double>> times;
  times.reserve(script.steps.size());
  for (const Step& step : script.steps) {
    const auto start = std::chrono::steady_clock::now();
    body(step);
    times.emplace_back(std::chrono::steady_clock::now() - start);
  }
  std::ranges::sort(times);
  return times[times.size() * percent / 100].count();
}

void measure_tail(State& state, const Script& script, Performance& performance) {
  const double clock = percentile_of_steps(script, 50, [](const Step&) {});
  state.counters["p99"] =
      percentile_of_steps(script, 99, [&](const Step& step) { performance.take(step); }) - clock;
}

void one_thread(State& state, Subject& subject, const Script& script) {
  Performance performance(subject, script);
  measure(state, script.steps.size(), [&] { performance.play(); });
  measure_tail(state, script, performance);
}

// Each thread has a stream. The time is the wall's, over the operations of both.
void two_threads(State& state, Subject& subject, const Script& script) {
  Script moved = script;
  for (Step& step : moved.steps) step.stream = Stream::from_handle(0x100).native();
  Performance first(subject, script);
  Performance second(subject, moved);
  measure(state, 2 * script.steps.size(), [&] {
    const std::jthread other([&] { second.play(); });
    first.play();
  });
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) second.play();
  });
  measure_tail(state, script, first);
}

// An allocation, a record_stream and a free count as one operation.
void record_stream(State& state, Subject& subject) {
  constexpr std::size_t kRounds = 1000;
  constexpr std::size_t kSize = 4 * kMiB;
  const auto round = [&] {
    void* const block = subject.allocate(kSize, nullptr);
    const bool has_the_call = subject.record_stream(block, Stream::from_handle(0x100).native());
    subject.free(block, kSize, nullptr);
    return has_the_call;
  };
  if (!round()) return state.SkipWithError("it has no record_stream");
  measure(state, kRounds, [&] {
    for (std::size_t i = 0; i < kRounds; ++i) round();
  });
}

// Replaces random blocks among the first 500, with `live` blocks live and as many gaps.
void among_many(State& state, Subject& subject, std::size_t live) {
  constexpr std::size_t kRounds = 50'000;
  struct Held {
    void* pointer = nullptr;
    std::size_t size = 0;
  };
  std::minstd_rand random(1);  // NOLINT(cert-*): the same run every time.
  const auto allocate = [&] {
    const std::size_t size = 1 + random() % 32768;
    return Held{subject.allocate(size, nullptr), size};
  };
  const auto free = [&](const Held& block) { subject.free(block.pointer, block.size, nullptr); };
  std::vector<Held> blocks(live);
  std::vector<Held> gaps(live);
  for (std::size_t i = 0; i < live; ++i) {
    blocks[i] = allocate();
    gaps[i] = allocate();
  }
  std::ranges::for_each(gaps, free);
  measure(state, 2 * kRounds, [&] {
    for (std::size_t i = 0; i < kRounds; ++i) {
      Held& block = blocks[random() % 500];
      free(block);
      block = allocate();
    }
  });
  std::ranges::for_each(blocks, free);
}

// Asks for the whole card, while `live` small blocks hold a little of it.
void refusal(State& state, Subject& subject, std::size_t live) {
  std::vector<void*> blocks(live);
  for (void*& block : blocks) block = subject.allocate(kKiB, nullptr);
  measure(state, 1, [&] {
    if (subject.allocate(kCard, nullptr) != nullptr) std::abort();
  });
  for (void* const block : blocks) subject.free(block, kKiB, nullptr);
}

struct Contender {
  const char* name;
  std::unique_ptr<Subject> (*make)();
  // Where a search is linear, a million blocks would take hours to set up.
  bool takes_many_blocks = true;
  // Whether it is one of the two that are compared inside PyTorch.
  bool is_like_for_like = false;
};

void add_cases(const Contender& contender, const std::vector<Script>& scripts) {
  const auto add = [&](const std::string& name, auto body, auto... arguments) {
    return benchmark::RegisterBenchmark(
               fmt::format("{}/{}", contender.name, name).c_str(),
               [=, make = contender.make](State& state) { body(state, *make(), arguments...); })
        ->UseRealTime();
  };
  for (std::size_t i = 0; i < scripts.size(); ++i) {
    add(fmt::format("script/{}-{}", i, scripts[i].name), one_thread, std::cref(scripts[i]));
  }
  add("two-threads/" + scripts.front().name, two_threads, std::cref(scripts.front()));
  add("record-stream/4MiB", record_stream);
  for (const std::size_t live : {1'000UL, 1'000'000UL}) {
    if (live > 1'000 && !contender.takes_many_blocks) continue;
    add(fmt::format("live/{}", live), among_many, live)->Iterations(3)->Repetitions(1);
  }
  if (!contender.is_like_for_like) return;
  for (const std::size_t live : {1'000UL, 300'000UL}) {
    add(fmt::format("refusal/{}", live), refusal, live)->Iterations(500)->Repetitions(2);
  }
}

}  // namespace
}  // namespace caulk::bench

int main(int argc, char** argv) try {
  using namespace caulk::bench;  // NOLINT(google-build-using-namespace)
  setenv("CAULK_SIMULATED_GPU_CAPACITY", std::to_string(kCard).c_str(), 1);
  // glibc's locks are cheaper until a second thread has existed, as one does in any job.
  std::thread([] {}).join();

  benchmark::Initialize(&argc, argv);
  std::vector<Script> scripts = {random_script()};
  for (int i = 1; i < argc; ++i) scripts.push_back(script_from_trace(argv[i]));
  const std::vector<Contender> contenders = {
      {"caulk", [] { return real_caulk(""); }},
      {"caulk-segments", [] { return real_caulk("backing=segments"); }},
      {.name = "caulk-in-pytorch", .make = real_caulk_in_pytorch, .is_like_for_like = true},
      {.name = "pytorch", .make = [] { return real_pytorch(false); }, .is_like_for_like = true},
      {"pytorch-expandable", [] { return real_pytorch(true); }},
      // Set to cache every block. By default it calls the driver for any over 2 MiB.
      {"cub",
       [] {
         return real_cub({{2, 9, 40, caulk::kUnlimited}});
       }},
      {"rmm-pool", [] { return real_rmm_pool(0, std::nullopt); }, false}};
  for (const Contender& contender : contenders) add_cases(contender, scripts);
  add_lock_cases();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}

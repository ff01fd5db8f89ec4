// The time of one allocation or free, in Caulk and in PyTorch's real allocator, on the test double.
// Usage: latency [Google Benchmark's flags] [TRACE...]
#include <benchmark/benchmark.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <random>
#include <thread>

#include "bench/script.hpp"
#include "caulk/caulk.h"

namespace caulk::bench {
namespace {

struct Caulk {
  static constexpr const char* kName = "caulk";
  static void* allocate(std::size_t size, CUstream_st* stream) {
    return caulk_malloc(size, 0, stream);
  }
  static void free(void* block) { caulk_free(block, 0, 0, nullptr); }
  static void empty_cache() { caulk_empty_cache(0); }
};

// Its cheapest way in: no DataPtr, and no lookup of the current stream.
struct Pytorch {
  static constexpr const char* kName = "pytorch";
  static void* allocate(std::size_t size, CUstream_st* stream) {
    return c10::cuda::CUDACachingAllocator::raw_alloc_with_stream(size, stream);
  }
  static void free(void* block) { c10::cuda::CUDACachingAllocator::raw_delete(block); }
  static void empty_cache() { c10::cuda::CUDACachingAllocator::emptyCache(); }
};

void count_operations(benchmark::State& state, std::size_t per_iteration) {
  state.counters["op"] = benchmark::Counter(
      static_cast<double>(per_iteration),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
}

template <typename Subject>
void run_script(benchmark::State& state, const Script& script) {
  std::vector<void*> blocks(script.slots);
  const auto play = [&] {
    for (const Step& step : script.steps) {
      if (step.size == 0) {
        Subject::free(blocks[step.slot]);
      } else if ((blocks[step.slot] = Subject::allocate(step.size, step.stream)) == nullptr) {
        std::abort();
      }
    }
  };
  // The cache is warm, so that neither side is timed in the double.
  for (int i = 0; i < 5; ++i) play();
  for ([[maybe_unused]] const auto iteration : state) play();
  count_operations(state, script.steps.size());
  Subject::empty_cache();
}

// Replaces random blocks among the first `churning`, with `state.range(0)` live and as many gaps.
template <typename Subject>
void run_among_many(benchmark::State& state, std::size_t churning) {
  std::minstd_rand random(1);  // NOLINT(cert-*): the same run every time.
  const auto allocate = [&] { return Subject::allocate(1 + random() % 32768, nullptr); };
  std::vector<void*> blocks(static_cast<std::size_t>(state.range(0)));
  std::vector<void*> gaps(blocks.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = allocate();
    gaps[i] = allocate();
  }
  for (void* gap : gaps) Subject::free(gap);
  churning = std::min(churning, blocks.size());
  for ([[maybe_unused]] const auto iteration : state) {
    void*& block = blocks[random() % churning];
    Subject::free(block);
    block = allocate();
  }
  count_operations(state, 2);
  for (void* block : blocks) Subject::free(block);
  Subject::empty_cache();
}

template <typename Subject>
void add_script(const Script& script) {
  benchmark::RegisterBenchmark(fmt::format("{}/trace/{}", Subject::kName, script.name).c_str(),
                               run_script<Subject>, script);
}

template <typename Subject>
void add_scaling() {
  for (const auto& [name, churning] :
       {std::pair("hot", std::size_t{500}), std::pair("cold", SIZE_MAX)}) {
    benchmark::RegisterBenchmark(fmt::format("{}/live-{}", Subject::kName, name).c_str(),
                                 run_among_many<Subject>, churning)
        ->Arg(1'000)
        ->Arg(10'000)
        ->Arg(100'000)
        ->Arg(1'000'000)
        ->Iterations(300'000)
        ->Repetitions(1);
  }
}

// Sets each case's fastest repetition beside its peer's.
class RatioReporter : public benchmark::ConsoleReporter {
 public:
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      const std::string name = run.run_name.function_name + " " + run.run_name.args;
      const std::size_t slash = name.find('/');
      double& best =
          times_[name.substr(slash + 1)].try_emplace(name.substr(0, slash), HUGE_VAL).first->second;
      best = std::min(best, run.counters.at("op").value * 1e9);
    }
  }

  void Finalize() override {
    fmt::print("{:<48}{:>10}{:>12}{:>8}\n", "nanoseconds an operation", Caulk::kName,
               Pytorch::kName, "ratio");
    for (auto& [name, times] : times_) {
      const double ours = times[Caulk::kName];
      const double theirs = times[Pytorch::kName];
      fmt::print("{:<48}{:>10.1f}{:>12.1f}{:>8.3f}\n", name, ours, theirs, ours / theirs);
    }
  }

 private:
  std::map<std::string, std::map<std::string, double>> times_;
};

}  // namespace
}  // namespace caulk::bench

int main(int argc, char** argv) try {
  using namespace caulk::bench;  // NOLINT(google-build-using-namespace)
  setenv("CAULK_DOUBLE_CAPACITY", "1TiB", 1);
  // glibc skips the atomic part of a lock until a second thread has existed, as one does in any
  // job.
  std::thread([] {}).join();
  c10::cuda::CUDACachingAllocator::init(1);

  benchmark::Initialize(&argc, argv);
  std::vector<Script> scripts = {random_script()};
  for (int i = 1; i < argc; ++i) scripts.push_back(script_from_trace(argv[i]));
  for (const Script& script : scripts) {
    add_script<Caulk>(script);
    add_script<Pytorch>(script);
  }
  add_scaling<Caulk>();
  add_scaling<Pytorch>();
  RatioReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}

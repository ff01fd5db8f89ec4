#include "tools/generate/workloads.hpp"

#include <fmt/format.h>

#include <array>
#include <numeric>

#include "tools/generate/mixed.hpp"
#include "tools/generate/program.hpp"
#include "tools/generate/stress.hpp"

namespace caulk::generate {
namespace {

// Every workload runs one transformer in 16-bit floats.
constexpr std::size_t kLayers = 12;
constexpr std::size_t kHidden = 2048;
constexpr std::size_t kHeads = 16;
constexpr std::size_t kVocabulary = 32000;
constexpr std::size_t kHalf = 2;
constexpr std::size_t kFloat = 4;
constexpr std::size_t kPerToken = kHidden * kHalf;
constexpr std::size_t kSquare = kHidden * kHidden * kHalf;
constexpr std::array kWeights = {3 * kSquare, kSquare, 4 * kSquare, 4 * kSquare, kPerToken};

void load_weights(Program& program) {
  for (std::size_t layer = 0; layer < kLayers; ++layer) {
    for (const std::size_t size : kWeights) program.allocate(size);
  }
}

// Returns what the backward pass needs.
Blocks attend(Program& program, std::size_t batch, std::size_t length) {
  const std::size_t row = batch * length * kPerToken;
  const std::size_t scores = batch * kHeads * length * length * kHalf;
  Blocks saved = {program.allocate(row), program.allocate(batch * length * kFloat),
                  program.allocate(3 * row)};
  const BlockNumber raw_scores = program.allocate(scores);
  saved.push_back(program.allocate(scores));
  program.free(raw_scores);
  return saved;
}

// Each saved block meets its gradient, and both go.
void backward(Program& program, Blocks saved) {
  for (; !saved.empty(); saved.pop_back()) {
    const BlockNumber gradient = program.allocate(program.size_of(saved.back()));
    program.free({saved.back(), gradient});
  }
}

// `forward` runs one layer, and returns what it saves.
template <typename Forward>
void train_step(Program& program, std::size_t step, std::size_t tokens, Forward forward) {
  std::vector<Blocks> saved(kLayers);
  for (Blocks& layer : saved) layer = forward();
  backward(program, {program.allocate(tokens * kVocabulary * kFloat)});
  Blocks gradients;
  for (; !saved.empty(); saved.pop_back()) {
    for (const std::size_t size : kWeights) gradients.push_back(program.allocate(size));
    backward(program, saved.back());
  }
  for (const BlockNumber gradient : gradients) {
    // Adam's two moments appear in the first step, among its leftovers.
    for (int moment = 0; step == 0 && moment < 2; ++moment) {
      program.allocate(program.size_of(gradient));
    }
    program.borrow(program.size_of(gradient));
  }
  program.free(gradients);
}

void sequences(Program& program, std::size_t steps) {
  constexpr std::size_t kBatch = 4;
  load_weights(program);
  for (std::size_t step = 0; step < steps; ++step) {
    const std::size_t length = program.skewed(64, 2048);
    train_step(program, step, kBatch * length, [&] {
      Blocks saved = attend(program, kBatch, length);
      saved.push_back(program.allocate(4 * kBatch * length * kPerToken));
      return saved;
    });
  }
}

void experts(Program& program, std::size_t steps) {
  constexpr std::size_t kBatch = 16;
  constexpr std::size_t kLength = 512;
  constexpr std::size_t kRouted = 2 * kBatch * kLength;
  load_weights(program);
  for (std::size_t step = 0; step < steps; ++step) {
    train_step(program, step, kBatch * kLength, [&] {
      Blocks saved = attend(program, kBatch, kLength);
      std::array<std::size_t, 8> shares{};
      for (std::size_t& share : shares) share = program.skewed(1, 1000);
      const std::size_t whole = std::reduce(shares.begin(), shares.end());
      for (const std::size_t share : shares) {
        const std::size_t rows = (1 + kRouted * share / whole) * kPerToken;
        saved.insert(saved.end(), {program.allocate(rows), program.allocate(4 * rows)});
        program.borrow(rows);
      }
      return saved;
    });
  }
}

void streams(Program& program, std::size_t steps) {
  constexpr std::uint64_t kCompute = 0;
  constexpr std::uint64_t kLoader = 0x100;
  constexpr std::uint64_t kGather = 0x200;
  constexpr std::uint64_t kOffload = 0x300;
  constexpr std::size_t kBatch = 8;
  for (std::size_t step = 0; step < steps; ++step) {
    const std::size_t length = program.between(512, 1024);
    const BlockNumber input = program.allocate(kBatch * length * kPerToken, kLoader);
    program.record_stream(input, kCompute);
    train_step(program, step, kBatch * length, [&] {
      const BlockNumber weights =
          program.allocate(std::reduce(kWeights.begin(), kWeights.end()), kGather);
      program.record_stream(weights, kCompute);
      Blocks saved = attend(program, kBatch, length);
      program.record_stream(saved.front(), kOffload);
      program.borrow(program.size_of(saved.front()) / 2, kOffload);
      program.free(weights);
      return saved;
    });
    program.free(input);
  }
}

void kv_cache(Program& program, std::size_t steps) {
  constexpr std::size_t kTokensAtOnce = 16;
  struct Request {
    std::size_t length = 0;
    std::size_t last_length = 0;
    Blocks cache{};
  };
  load_weights(program);
  std::array<Request, 24> requests{};
  for (std::size_t step = 0; step < steps; ++step) {
    for (Request& request : requests) {
      if (request.length >= request.last_length) {
        program.free(std::exchange(request.cache, {}));
        request.length = program.skewed(32, 4096);
        request.last_length = request.length + program.skewed(16, 1024);
        program.free(attend(program, 1, request.length));
      }
      request.length += kTokensAtOnce;
      // Concatenation copies each layer's keys and values into a longer block.
      const Blocks shorter = std::exchange(request.cache, {});
      for (std::size_t layer = 0; layer < kLayers; ++layer) {
        request.cache.push_back(program.allocate(2 * request.length * kPerToken));
        if (!shorter.empty()) program.free(shorter[layer]);
      }
      program.borrow(kVocabulary * kFloat);
    }
  }
}

void sudden_request(Program& program, std::size_t steps) {
  Blocks results;
  for (std::size_t step = 0; step < steps; ++step) {
    Blocks features(24);
    std::size_t total = 0;
    for (BlockNumber& block : features) {
      block = program.allocate(program.between(64 * kMiB, 256 * kMiB));
      total += program.size_of(block);
    }
    program.free(std::exchange(results, {}));
    // Each small result lands where a large block was, and outlives the rest.
    for (const BlockNumber block : features) {
      program.free(block);
      results.push_back(program.allocate(program.between(2 * kMiB, 6 * kMiB)));
    }
    if (step + 1 == steps) program.borrow(total);
  }
}

constexpr std::array kWorkloads = {
    Workload{"sequences", "Training with changing sequence lengths", sequences},
    Workload{"kv-cache", "Serving with growing key-value caches", kv_cache},
    Workload{"experts", "Training with uneven routing to experts", experts},
    Workload{"streams", "Training with loading, gathering and offload on side streams", streams},
    Workload{"sudden-request", "Small survivors, then one large request", sudden_request},
    Workload{"mixed", "Phases, sizes, survivors and streams that the seed chooses", mixed},
    Workload{"emptied-each-step", "Batches with empty_cache after each", emptied_each_step},
    Workload{"emptied-large", "One large temporary, with empty_cache after it", emptied_large},
    Workload{"holes-between-keepers", "Small holes between long-lived blocks",
             holes_between_keepers},
    Workload{"streams-that-keep", "Many streams that each keep a little", streams_that_keep},
    Workload{"survivors-after-transient", "Small long-lived blocks where a huge one was",
             survivors_after_transient},
    Workload{"survivors-of-like-size", "Long-lived blocks among others of nearly their size",
             survivors_of_like_size},
    Workload{"small-then-large", "A cardful of small blocks, then of larger ones",
             small_then_large},
    Workload{"pool-per-request", "A new pool for every request", pool_per_request}};

}  // namespace

trace::Trace Workload::make_trace(std::uint64_t seed, std::size_t steps) const {
  Program program(seed);
  run(program, steps);
  trace::Trace trace;
  trace.devices.push_back(std::move(program).finish());
  trace.caveats.push_back(
      fmt::format("This is the made-up workload {} with seed {}, not a recording.", name, seed));
  return trace;
}

std::span<const Workload> workloads() { return kWorkloads; }

}  // namespace caulk::generate

#include "tools/generate/stress.hpp"

#include "tools/generate/program.hpp"

namespace caulk::generate {

void emptied_each_step(Program& program, std::size_t steps) {
  program.allocate(2 * kGiB);
  for (std::size_t batches = 0; batches < 2 * steps; ++batches) {
    Blocks batch(40);
    for (BlockNumber& block : batch)
      block = program.allocate(program.between(8 * kMiB, 128 * kMiB));
    program.free(batch);
    program.empty_cache();
  }
}

void emptied_large(Program& program, std::size_t steps) {
  program.allocate(128 * kMiB);
  const std::size_t temporary = program.between(4 * kGiB, 4 * kGiB + 512 * kMiB);
  for (std::size_t step = 0; step < steps; ++step) {
    program.borrow(temporary);
    program.empty_cache();
  }
}

// No size is a multiple of 2 MiB, so each hole shares a page with the keepers beside it.
void holes_between_keepers(Program& program, std::size_t steps) {
  constexpr std::size_t kHole = 25 * kMiB;
  constexpr std::size_t kLatecomer = 97 * kMiB;
  Blocks holes;
  for (std::size_t keeper = 0; keeper < 8 * steps; ++keeper) {
    program.allocate(program.between(0, 3) == 0 ? kHole : 101 * kMiB);
    if (program.between(1, 5) <= 2) holes.push_back(program.allocate(kHole));
  }
  program.free(holes);
  for (std::size_t bytes = 0; bytes < holes.size() * kHole; bytes += kLatecomer) {
    program.allocate(kLatecomer);
  }
}

// The transient comes while the card is empty, so its pages are as large as pages get.
void survivors_after_transient(Program& program, std::size_t steps) {
  constexpr std::size_t kSpacing = 128 * kMiB;
  Blocks temporaries(3 * steps);
  program.borrow(temporaries.size() * kSpacing);
  for (BlockNumber& temporary : temporaries) {
    const std::size_t survivor = program.between(2 * kMiB, 3 * kMiB);
    program.allocate(survivor);
    temporary = program.allocate(kSpacing - survivor);
  }
  program.free(temporaries);
  for (std::size_t layer = 0; layer < steps; ++layer) program.allocate(1400 * kMiB);
}

// Nothing in the second pass fits a block of the first, so segments are made anew, each of one
// block. Pages are reused, and the two sizes are too alike for bands to part them.
void survivors_of_like_size(Program& program, std::size_t steps) {
  const std::size_t input = program.between(43 * kMiB, 44 * kMiB);
  Blocks inputs(12 * steps);
  for (BlockNumber& block : inputs) block = program.allocate(40 * kMiB);
  program.free(inputs);
  inputs.resize(5 * steps);
  for (BlockNumber& block : inputs) {
    block = program.allocate(input);
    program.allocate(54 * kMiB);
  }
  program.free(inputs);
  program.allocate(inputs.size() * input);
}

void streams_that_keep(Program& program, std::size_t steps) {
  program.allocate(16 * kGiB);
  for (std::uint64_t stream = 1; stream <= 6 * steps; ++stream) {
    program.allocate(program.between(16 * kMiB, 18 * kMiB), stream << 8);
    program.allocate(kKiB, stream << 8);
  }
}

void small_then_large(Program& program, std::size_t steps) {
  const std::size_t total = steps * 1536 * kMiB;
  for (const std::size_t size : {kMiB, 16 * kMiB}) {
    Blocks blocks(total / size);
    for (BlockNumber& block : blocks) block = program.allocate(size - program.between(0, 256));
    program.free(blocks);
  }
}

void pool_per_request(Program& program, std::size_t steps) {
  for (std::size_t request = 0; request < 200 * steps; ++request) {
    const PoolId pool = program.create_pool();
    program.free(program.allocate_in(pool, program.between(2 * kMiB, 6 * kMiB)));
    program.release_pool(pool);
  }
}

}  // namespace caulk::generate

#include "tools/generate/mixed.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "tools/generate/program.hpp"

namespace caulk::generate {
namespace {

// A phase makes at most this many blocks at a time, so that a search takes under a second a seed.
constexpr std::size_t kMostBlocks = 1500;

// A size for the blocks of one role, and how far each may fall short of it.
struct Sizes {
  std::size_t most = 0;
  std::size_t spread = 0;
};

class MixedJob {
 public:
  MixedJob(Program& program, std::size_t steps)
      : program_(program), steps_(steps), card_(program.between(8, 72) * kGiB) {}

  void run() {
    constexpr std::array kPhases = {&MixedJob::burst,  &MixedJob::harvest, &MixedJob::select,
                                    &MixedJob::append, &MixedJob::serve,   &MixedJob::train};
    for (std::size_t left = program_.between(2, 4); left > 0; --left) {
      (this->*kPhases.at(program_.between(0, kPhases.size() - 1)))();
      if (one_in(4)) thin(survivors_, 50);
      if (one_in(6)) program_.empty_cache();
    }
    one_in(2) ? train() : demand();
  }

 private:
  // A checkpoint is loaded, or a first batch is far larger than the rest.
  void burst() {
    const Sizes sizes = any_sizes(4 * kMiB, 4 * kGiB);
    const std::uint64_t stream = any_stream();
    borrow_all(sizes, count_of(sizes.most), stream);
  }

  // Requests all the room that is left, in blocks too large for any hole.
  void demand() { borrow_all({room() / (steps_ / 5 + 1)}, steps_ / 5 + 1, 0); }

  // Each input leaves a result, and the inputs go a window at a time.
  void harvest() {
    const Sizes inputs = any_sizes(4 * kMiB, kGiB);
    const Sizes results = any_sizes(std::max(inputs.most / 256, 64 * kKiB), inputs.most);
    const std::uint64_t stream = any_stream();
    const std::size_t count = count_of(inputs.most + results.most);
    const std::size_t window = one_in(2) ? count : program_.between(1, 16);
    // A first pass over the inputs leaves memory that was cut for them alone.
    if (one_in(2)) borrow_all(inputs, count, stream);
    Blocks held;
    for (std::size_t i = 1; i <= count; ++i) {
      held.push_back(allocate(inputs, stream));
      survivors_.push_back(allocate(results, stream));
      if (i % window == 0 || i == count) free(std::exchange(held, {}));
    }
  }

  // Of many candidates, a few stay.
  void select() {
    const Sizes sizes = any_sizes(256 * kKiB, 256 * kMiB);
    Blocks candidates(count_of(sizes.most));
    for (BlockNumber& block : candidates) block = allocate(sizes);
    thin(candidates, program_.skewed(2, 60));
    survivors_.insert(survivors_.end(), candidates.begin(), candidates.end());
  }

  // Buffers grow by concatenation, so no size is asked for twice.
  void append() {
    const std::size_t last = any_size(4 * kMiB, 512 * kMiB);
    Blocks buffers(std::min<std::size_t>(count_of(2 * last), 64));
    for (std::size_t step = 1; step <= steps_; ++step) {
      for (BlockNumber& buffer : buffers) {
        const BlockNumber shorter = std::exchange(buffer, allocate({last * step / steps_}));
        if (step > 1) free({shorter});
      }
    }
    thin(buffers, program_.between(0, 100));
    survivors_.insert(survivors_.end(), buffers.begin(), buffers.end());
  }

  // Requests of all sizes come and go in any order, on several streams that share some blocks.
  void serve() {
    const std::size_t largest = any_size(16 * kMiB, kGiB);
    const std::size_t streams = program_.between(1, 6);
    const auto request = [&] {
      const std::uint64_t stream = program_.between(0, streams - 1) << 8;
      const BlockNumber block = allocate({any_size(largest / 64, largest)}, stream);
      if (one_in(8)) program_.record_stream(block, 0);
      return block;
    };
    Blocks open(std::min<std::size_t>(count_of(largest), 200));
    std::ranges::generate(open, request);
    for (std::size_t turn = 0; turn < 20 * steps_; ++turn) {
      BlockNumber& block = open[program_.between(0, open.size() - 1)];
      free({block});
      block = request();
    }
    free(open);
  }

  // Training that fills the room. The optimizer's state first appears among the first step's
  // activations.
  void train() {
    const std::size_t layers = program_.between(8, 40);
    const std::size_t state = any_size(kMiB, 64 * kMiB);
    const std::size_t for_activations = room() - std::min(room() / 2, layers * state);
    const std::size_t widest = for_activations / (4 * layers + 3);
    const Sizes widths{widest, one_in(2) ? widest / 2 : 0};
    const bool alternates = one_in(5);
    for (std::size_t step = 0; step <= steps_ / 5; ++step) {
      const std::size_t width = draw(widths);
      const std::uint64_t stream = alternates ? (step % 2) << 8 : 0;
      Blocks saved;
      for (std::size_t layer = 0; layer < layers; ++layer) {
        saved.insert(saved.end(), {allocate({width}, stream), allocate({3 * width}, stream)});
      }
      for (; !saved.empty(); saved.pop_back()) {
        free({allocate({program_.size_of(saved.back())}, stream), saved.back()});
        if (step == 0 && saved.size() % 2 == 0) survivors_.push_back(allocate({state}));
      }
    }
  }

  bool one_in(std::size_t times) { return program_.between(1, times) == 1; }
  std::uint64_t any_stream() { return one_in(4) ? 0x100 : 0; }

  // Each power of two in the range is about as likely as any other.
  std::size_t any_size(std::size_t least, std::size_t most) {
    const std::size_t floor = least << program_.between(0, std::bit_width((most - 1) / least) - 1);
    return program_.between(floor, std::min(2 * floor, most));
  }
  Sizes any_sizes(std::size_t least, std::size_t most) {
    std::size_t size = any_size(least, most);
    // Tensors with round dimensions have sizes of few significant bits.
    if (one_in(2)) size = round_down(size, std::bit_floor(size) / 4);
    return {size, one_in(3) ? size / 2 : 0};
  }
  std::size_t draw(const Sizes& sizes) { return sizes.most - program_.between(0, sizes.spread); }

  std::size_t room() const { return card_ - std::min(live_, card_ - kGiB); }
  // How many blocks of `size` take a good part of the room.
  std::size_t count_of(std::size_t size) {
    return std::clamp<std::size_t>(room() * program_.between(30, 90) / 100 / size, 1, kMostBlocks);
  }

  BlockNumber allocate(const Sizes& sizes, std::uint64_t stream = 0) {
    const std::size_t size = draw(sizes);
    live_ += size;
    return program_.allocate(size, stream);
  }
  void free(const Blocks& blocks) {
    for (const BlockNumber block : blocks) live_ -= program_.size_of(block);
    program_.free(blocks);
  }
  void borrow_all(const Sizes& sizes, std::size_t count, std::uint64_t stream) {
    Blocks blocks(count);
    for (BlockNumber& block : blocks) block = allocate(sizes, stream);
    free(blocks);
  }
  void thin(Blocks& blocks, std::size_t percent_kept) {
    for (const BlockNumber block : std::exchange(blocks, {})) {
      program_.between(1, 100) <= percent_kept ? blocks.push_back(block) : free({block});
    }
  }

  Program& program_;
  const std::size_t steps_;
  // What the job's tensors are meant to fill.
  const std::size_t card_;
  std::size_t live_ = 0;
  Blocks survivors_;
};

}  // namespace

void mixed(Program& program, std::size_t steps) { MixedJob(program, steps).run(); }

}  // namespace caulk::generate

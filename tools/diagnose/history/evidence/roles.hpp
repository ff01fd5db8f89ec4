// What each block is for. `Run::role_of` tells only what the program was doing when it was made.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tools/diagnose/history/evidence/run.hpp"

namespace caulk::diagnose {

// Tells what is made for each weight, such as its gradient, from what is made for each sample.
class WeightSizes {
 public:
  explicit WeightSizes(const Run& run);

  bool is_empty() const { return sizes_.empty(); }
  bool has(std::size_t size) const { return sizes_.contains(size); }
  // Whether it is the size of a weight, or of its copy in half or twice the precision.
  bool has_copy(std::size_t size) const { return has(size) || has(2 * size) || has(size / 2); }

 private:
  absl::flat_hash_set<std::size_t> sizes_;
};

// A block's name decides, since weights may be made anywhere. Failing that, its stack does, with
// its size and its lifetime where the stack is not enough.
class Roles {
 public:
  explicit Roles(const Run& run);

  Role of(const Allocation& block) const;
  // Such as gathered weights, a moving average or a bucket of gradients. It says nothing of how
  // much is trained, or of how far a step has got.
  bool is_second_copy(const Allocation& block) const;
  // For a run that failed.
  Role of_request() const;

 private:
  struct BackwardPass {
    std::size_t last_request = 0;
    // The request with which the program went on.
    std::size_t next_request = kNever;
  };

  void find_backward_passes();
  void find_copies_of_weights();
  bool is_for_a_weight(const Allocation& block) const;

  const Run& run_;
  const WeightSizes weights_;
  absl::flat_hash_set<std::size_t> activation_sizes_;
  std::vector<BackwardPass> passes_;
  absl::flat_hash_set<trace::StackId> copiers_;
};

// Of what is live at `Run::focus`, largest first.
std::vector<std::pair<Role, std::size_t>> bytes_by_role(const Run& run);

}  // namespace caulk::diagnose

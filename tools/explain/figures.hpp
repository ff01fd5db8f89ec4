// A message's figures, with those that it leaves out worked out from the rest, or else 0.
#pragma once

#include <cstddef>

#include "tools/diagnose/arithmetic.hpp"
#include "tools/explain/message.hpp"

namespace caulk::explain {

using diagnose::minus;
using diagnose::ratio;

struct Figures {
  std::size_t request = 0;
  std::size_t allocated = 0;
  // The part of `allocated` that is in fact idle in the pools of graphs.
  std::size_t in_graph_pools = 0;
  // At least `allocated`.
  std::size_t reserved = 0;
  // If it is not stated, all that is not reserved.
  std::size_t free = 0;
  std::size_t card = 0;
  // The sum over the processes that the message lists.
  std::size_t other_processes = 0;

  std::size_t idle() const { return reserved - allocated; }
  std::size_t outside() const { return minus(minus(card, free), reserved); }
};

Figures figures_of(const Message& message);

}  // namespace caulk::explain

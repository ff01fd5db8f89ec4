// Gives the flight recorder what only PyTorch knows: the names of pools, metadata and scopes.
#pragma once

#include <ATen/record_function.h>

#include "allocator/recorder/flight_recorder.hpp"
#include "allocator/torch/adapter/gpu.hpp"
#include "allocator/torch/adapter/labels.hpp"

namespace caulk::torch {

inline void feed_recorder(Gpu& gpu) {
  recorder::follow(gpu.index, gpu.allocator,
                   {[&gpu](PoolId pool) { return recorder::PoolName(gpu.pools.name_of(pool)); },
                    &Labels::current_metadata});
}

// Those of record_function, which include each optimizer's step, on any thread.
inline void feed_recorder_with_scopes() {
  const auto begin = [](const at::RecordFunction& scope) -> std::unique_ptr<at::ObserverContext> {
    recorder::begin_scope(scope.name());
    return nullptr;
  };
  const auto end = [](const at::RecordFunction& scope, at::ObserverContext* /*context*/) {
    recorder::end_scope(scope.name());
  };
  at::addGlobalCallback(
      at::RecordFunctionCallback(begin, end).scopes({at::RecordScope::USER_SCOPE}));
}

}  // namespace caulk::torch

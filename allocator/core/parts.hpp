// The state that one device's allocator shares among its layers, in the order they depend on it.
#pragma once

#include "allocator/core/budget.hpp"
#include "allocator/core/deferred_frees.hpp"
#include "allocator/core/fences.hpp"
#include "allocator/core/heap.hpp"
#include "allocator/core/recorder.hpp"
#include "allocator/core/stream_table.hpp"
#include "caulk/device.hpp"
#include "caulk/options.hpp"

namespace caulk::core {

struct Parts {
  Parts(Device& gpu, const Options& settings) : device(gpu), options(settings) {}

  Device& device;
  const Options& options;
  Heap heap;
  Recorder recorder{device.ordinal()};
  Fences fences{device, heap};
  StreamTable streams{device, fences};
  DeferredFrees deferred{device, heap, fences, recorder};
  Budget budget{device, heap, options};
};

}  // namespace caulk::core

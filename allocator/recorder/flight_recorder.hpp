// What PyTorch's adapter asks of the flight recorder, once python/caulk/_recorder has started it.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

#include "caulk/allocator.hpp"

namespace caulk::recorder {

// Names one of the distinct Python stacks that the recorder has seen.
enum class StackId : std::uint32_t { kEmpty };

// As PyTorch names a pool.
using PoolName = std::pair<std::uint64_t, std::uint64_t>;

// What only the adapter knows of an event. Both are called under the allocator's lock.
struct Naming {
  std::function<PoolName(PoolId)> name_of_pool;
  // What the calling thread has given to torch.cuda.memory._set_memory_metadata.
  std::string_view (*metadata)() = nullptr;
};

// Records that allocator's events from now on. It must last as long as the process.
CAULK_API void follow(int device, Allocator& allocator, Naming naming);

// A scope of torch.profiler.record_function, in the history of every GPU.
CAULK_API void begin_scope(std::string_view name);
CAULK_API void end_scope(std::string_view name);

// Lends the caller's Python stack to this thread's events. It may take Python's lock, and so must
// come before the allocator's.
class CAULK_API Request {
 public:
  Request();
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() { current_ = outer_; }

 private:
  StackId& current_;
  const StackId outer_;
};

}  // namespace caulk::recorder

// An allocation policy, as the replayer drives it. Each one runs on a simulated device.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "caulk/error.hpp"
#include "caulk/options.hpp"
#include "caulk/simulated_device.hpp"
#include "caulk/stats.hpp"
#include "tools/replay/outcome.hpp"

namespace caulk::replay {

struct Usage {
  Gauge allocated;
  Gauge reserved;
  // Host memory held for overflow.
  std::size_t peak_overflow = 0;
  // The allocations and frees after which a live block was in host memory.
  std::size_t operations_in_overflow = 0;
  // As in `Outcome`.
  std::optional<Capacities> like_capacities{};
};

// A segment or a run of pages that has come or gone.
struct MemoryChange {
  bool is_obtained = false;
  Address address{};
  std::size_t size = 0;
  bool is_pages = false;
  bool is_small = false;
};

using MemoryWatcher = std::function<void(const MemoryChange&)>;

// The calls mean what those of `Allocator` do, but pools keep the numbers that the trace gave them.
// Those with a body may be left out.
class Policy {
 public:
  Policy() = default;
  Policy(const Policy&) = delete;
  Policy& operator=(const Policy&) = delete;
  virtual ~Policy() = default;

  // `nullopt` when out of memory. The size is from 1 to `kMaxRequest`.
  virtual std::optional<Address> allocate(std::size_t size, Stream stream, PoolId pool) = 0;
  virtual void free(Address address) = 0;
  virtual void record_stream(Address address, Stream stream) = 0;
  virtual void retire_stream(Stream /*stream*/) {}
  virtual void empty_cache() {}
  virtual void empty_released_pools() {}
  virtual void set_backing(BackingKind /*backing*/) {}
  virtual void set_limit(std::size_t limit) = 0;

  virtual void create_pool(PoolId /*pool*/, PoolKind /*kind*/) {}
  virtual void release_pool(PoolId /*pool*/) {}
  virtual void begin_capture(PoolId /*pool*/) {}
  virtual void end_capture(PoolId /*pool*/) {}

  virtual Usage usage() const = 0;
  // The policy's own account of its last refusal, if it gives one. Each can be taken only once.
  virtual std::optional<Shortage> take_shortage() { return std::nullopt; }

  // Call it before the first request. Null stops it.
  virtual void watch(MemoryWatcher watcher) { watcher_ = std::move(watcher); }

 protected:
  void announce(const MemoryChange& change) const {
    if (watcher_) watcher_(change);
  }

 private:
  MemoryWatcher watcher_;
};

using PolicyFactory = std::function<std::unique_ptr<Policy>(std::shared_ptr<SimulatedDevice>)>;

template <typename Model, typename Settings>
PolicyFactory factory_of(Settings settings) {
  return [settings](std::shared_ptr<SimulatedDevice> device) {
    return std::make_unique<Model>(std::move(device), settings);
  };
}

// Declares each policy's function, which throws `Error` for bad settings.
#define CAULK_POLICY(name, function) PolicyFactory function(std::string_view settings);
#include "tools/replay/policies/list.inc"
#undef CAULK_POLICY

std::vector<std::string> policy_families();

struct PolicySpec {
  // As the user wrote it.
  std::string name;
  PolicyFactory make;
};

// A policy's name, in its two parts: `family[:settings]`.
struct PolicyName {
  explicit PolicyName(std::string_view name)
      : family(name.substr(0, name.find(':'))),
        settings(name.substr(std::min(name.size(), family.size() + 1))) {}

  bool is_caulk() const { return family == "caulk"; }
  bool is_pytorch() const { return family == "pytorch"; }

  std::string_view family;
  std::string_view settings;
};

// Throws `Error`, naming what is wrong.
PolicySpec parse_policy(const std::string& name);

// What `caulk compare` runs unless told otherwise.
std::vector<std::string> default_comparison();

}  // namespace caulk::replay

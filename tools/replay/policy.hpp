// An allocation policy, as the replayer drives it. Each one runs on a simulated device.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "caulk/simulated_device.hpp"
#include "caulk/stats.hpp"

namespace caulk::replay {

struct Usage {
  Gauge allocated;
  Gauge reserved;
};

// The calls mean what those of `Allocator` do, but pools keep the numbers that the trace gave them.
class Policy {
 public:
  Policy() = default;
  Policy(const Policy&) = delete;
  Policy& operator=(const Policy&) = delete;
  virtual ~Policy() = default;

  // `nullopt` when out of memory.
  virtual std::optional<Address> allocate(std::size_t size, Stream stream, PoolId pool) = 0;
  virtual void free(Address address) = 0;
  virtual void record_stream(Address address, Stream stream) = 0;
  virtual void retire_stream(Stream stream) = 0;
  virtual void empty_cache() = 0;
  virtual void set_limit(std::size_t limit) = 0;

  virtual void create_pool(PoolId pool, PoolKind kind) = 0;
  virtual void release_pool(PoolId pool) = 0;
  virtual void begin_capture(PoolId pool) = 0;
  virtual void end_capture(PoolId pool) = 0;

  virtual Usage usage() const = 0;
};

using PolicyFactory = std::function<std::unique_ptr<Policy>(std::shared_ptr<SimulatedDevice>)>;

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

  std::string_view family;
  std::string_view settings;
};

// Throws `Error`, naming what is wrong.
PolicySpec parse_policy(const std::string& name);

// What `caulk compare` runs unless told otherwise.
std::vector<std::string> default_comparison();

}  // namespace caulk::replay

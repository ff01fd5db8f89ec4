// What the models of other allocators share. None of those knows of pools, capture or
// `record_stream`, so the program is taken to order its streams before it frees.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "caulk/options.hpp"
#include "tools/replay/policy.hpp"

namespace caulk::replay {

// Settings written as `key=value,...`. Each call throws `Error`, naming the key.
class PeerSettings {
 public:
  explicit PeerSettings(std::string_view text);

  // Takes a key. A number is a size without a unit.
  std::size_t size(const std::string& key, std::size_t fallback);
  // A size, or a share of the card such as `75%`.
  Amount amount(const std::string& key, std::size_t fallback);
  // Refuses the keys that were not taken.
  void finish() const;

 private:
  std::optional<std::string> take(const std::string& key);

  std::map<std::string, std::string> values_;
  std::string known_keys_;
};

class PeerPolicy : public Policy {
 public:
  explicit PeerPolicy(std::shared_ptr<SimulatedDevice> device) : device_(std::move(device)) {}

  std::optional<Address> allocate(std::size_t size, Stream stream, PoolId pool) final;
  void free(Address address) final;
  void record_stream(Address address, Stream stream) final;
  void set_limit(std::size_t limit) final { limit_ = limit; }
  Usage usage() const final { return {allocated_, reserved_}; }

 protected:
  struct Piece {
    Address address{};
    std::size_t size = 0;
  };

  // Serves a request, inside a DeviceScope. `nullopt` when out of memory.
  virtual std::optional<Piece> take(std::size_t size, Stream stream) = 0;
  // Takes back what `take` gave, inside a DeviceScope.
  virtual void give_back(Piece piece, Stream stream) = 0;

  // The card's size, in whole units of what the driver hands out.
  std::size_t card_size() const;
  // As cudaMalloc.
  std::optional<Address> obtain(std::size_t size);
  // As cudaFree, which waits for the device.
  void release(Piece segment);
  // Later work on `waiter` comes after the work now on `earlier`.
  void order(Stream waiter, Stream earlier);

  const std::shared_ptr<SimulatedDevice> device_;

 private:
  struct Live {
    std::size_t size = 0;
    Stream stream;
    std::vector<Stream> other_streams{};
  };

  absl::flat_hash_map<Address, Live> live_;
  Gauge allocated_;
  Gauge reserved_;
  std::size_t limit_ = kUnlimited;
};

}  // namespace caulk::replay

// Reads the lines that concern one device, and checks them against each other.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "allocator/history/events.hpp"
#include "tools/trace/builder.hpp"
#include "tools/trace/lifetimes.hpp"
#include "tools/trace/text/words.hpp"

namespace caulk::trace {

// The stacks, by their numbers in the file.
using DeclaredStacks = absl::flat_hash_map<std::uint64_t, StackId>;

class DeviceReader {
 public:
  DeviceReader(int device, const DeclaredStacks& stacks, Texts& texts)
      : builder_(device), stacks_(stacks), texts_(texts) {}

  // Throws `Error`.
  void read(std::string_view verb, LineWords& line);
  DeviceTrace finish() &&;

 private:
  enum class State { kLive, kPending };
  struct Named {
    BlockNumber block = 0;
    State state = State::kLive;
  };
  using Names = absl::flat_hash_map<std::string, Named>;

  void read_event(const events::Row& row, LineWords& line);
  void describe_card(LineWords& line);
  void refuse(LineWords& line);
  Op request(Action kind, LineWords& line);
  void allocate(LineWords& line, bool is_starting);
  Names::iterator find_block(LineWords& line, State state);
  void free(LineWords& line, State state);
  void free_pending(LineWords& line);
  void add(const Op& op);
  Op memory(Action kind, LineWords& line);
  Layout& layout();
  void describe_layout(LineWords& line);
  void add_segment(LineWords& line);
  void declare_holder(LineWords& line);
  void hold(LineWords& line);

  Builder builder_;
  Lifetimes lifetimes_;
  const DeclaredStacks& stacks_;
  Texts& texts_;
  Names names_;
  absl::flat_hash_set<BlockNumber> timed_;
  // The index of each holder, by its number in the file.
  absl::flat_hash_map<std::uint64_t, std::size_t> holders_;
};

}  // namespace caulk::trace

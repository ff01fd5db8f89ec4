// Plain data from a pickle or from JSON.
//
// A recording is mostly long lists of small dicts. Each is offered to a `Compactor` as it joins its
// list, and if that takes it, only a handle stays here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tools/trace/stacks.hpp"

namespace caulk::trace {

enum class ValueKind : std::uint8_t {
  kNone,
  kBool,
  kInteger,
  kReal,
  kText,
  // A list, a tuple or a set.
  kList,
  kDict,
  // Handles, which a `Compactor` puts in place of containers. It defines their bits.
  kFrame,
  kStack,
  kPool,
  kEvent,
  kDropped,
};

// Integers from 2^63 to 2^64 wrap, as PyTorch's own do; larger ones are reals. Containers may be
// shared, and may contain themselves.
struct Value {
  ValueKind kind = ValueKind::kNone;
  std::uint64_t bits = 0;
};

class Tree {
 public:
  // Gives the handle to keep in place of a dict, or `nullopt` to keep the dict.
  using Compactor = std::function<std::optional<Value>(Value dict)>;

  void set_compactor(Compactor compactor) { compactor_ = std::move(compactor); }
  // Without references, what a compacted dict contained can go with it.
  void expect_no_references() { has_references_ = false; }

  Value text(std::string_view text) { return {ValueKind::kText, index_of(texts_.add(text))}; }
  Value container(ValueKind kind);
  // For a dict, keys alternate with values. False unless `container` is of that kind.
  bool extend(Value container, ValueKind kind, std::span<const Value> items);
  // From here on, each reference to `container` is `handle`, whose bits must fit in 32.
  void compact(Value container, Value handle);

  // What a value is now, which differs if it has been compacted.
  Value current(Value value) const {
    if (value.kind != ValueKind::kList && value.kind != ValueKind::kDict) return value;
    const Node node = nodes_[value.bits];
    return node.kind == value.kind ? value : Value{node.kind, node.index};
  }
  // `text` must have come from `current`.
  std::string_view text_of(Value text) const { return texts_[static_cast<TextId>(text.bits)]; }
  // `container` must have come from `current`.
  std::span<const Value> items_of(Value container) const {
    return slots_[nodes_[container.bits].index];
  }

  std::size_t bytes_held() const;

 private:
  struct Node {
    ValueKind kind = ValueKind::kNone;
    // An index into `slots_`, or the bits of the handle once the node is compacted.
    std::uint32_t index = 0;
  };

  void offer(Value item);

  Compactor compactor_;
  bool has_references_ = true;
  Texts texts_;
  std::deque<Node> nodes_;
  std::deque<std::vector<Value>> slots_;
  std::vector<std::uint32_t> spare_slots_;
  std::size_t capacity_ = 0;
};

}  // namespace caulk::trace

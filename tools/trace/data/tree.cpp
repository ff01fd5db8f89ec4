#include "tools/trace/data/tree.hpp"

#include <limits>

#include "tools/trace/reject.hpp"

namespace caulk::trace {

Value Tree::container(ValueKind kind) {
  if (nodes_.size() == std::numeric_limits<std::uint32_t>::max()) reject("there is too much data");
  if (spare_slots_.empty()) {
    spare_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  nodes_.push_back({kind, spare_slots_.back()});
  spare_slots_.pop_back();
  return {kind, nodes_.size() - 1};
}

bool Tree::extend(Value container, ValueKind kind, std::span<const Value> items) {
  if (kind == ValueKind::kList) {
    for (const Value item : items) offer(item);
  }
  // Checked last, since a container that holds itself may just have been compacted.
  if (current(container).kind != kind) return false;
  std::vector<Value>& slot = slots_[nodes_[container.bits].index];
  capacity_ -= slot.capacity();
  slot.insert(slot.end(), items.begin(), items.end());
  capacity_ += slot.capacity();
  return true;
}

void Tree::offer(Value item) {
  // No record has this many fields, and searching a large dict over and over would be slow.
  constexpr std::size_t kMostItems = 128;
  if (current(item).kind != ValueKind::kDict || items_of(item).size() > kMostItems) return;
  if (const std::optional<Value> handle = compactor_(item)) compact(item, *handle);
}

void Tree::compact(Value container, Value handle) {
  Node& node = nodes_[container.bits];
  std::vector<Value>& slot = slots_[node.index];
  spare_slots_.push_back(node.index);
  node = {handle.kind, static_cast<std::uint32_t>(handle.bits)};
  if (!has_references_) {
    for (const Value item : slot) {
      const ValueKind kind = current(item).kind;
      if (kind == ValueKind::kList || kind == ValueKind::kDict)
        compact(item, {ValueKind::kDropped});
    }
  }
  slot.clear();
}

std::size_t Tree::bytes_held() const {
  return texts_.bytes_held() + nodes_.size() * sizeof(Node) +
         slots_.size() * sizeof(std::vector<Value>) + capacity_ * sizeof(Value);
}

}  // namespace caulk::trace

// Typed access to a dict of a tree, with errors that say where it is.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tools/trace/data/tree.hpp"
#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {

class Record {
 public:
  // `what` and `index` name it in messages, as in "segment 3".
  Record(const Tree& tree, Value value, std::string_view what, std::size_t index = 0)
      : tree_(tree), what_(what), index_(index) {
    if (tree.current(value).kind != ValueKind::kDict) reject("{} {} is not a dict", what_, index_);
    items_ = tree.items_of(value);
  }

  std::size_t field_count() const { return items_.size() / 2; }

  // None if absent. Where a key repeats, Python keeps the last.
  Value operator[](std::string_view key) const {
    for (std::size_t i = items_.size(); i > 0; i -= 2) {
      const Value name = items_[i - 2];
      if (name.kind == ValueKind::kText && tree_.text_of(name) == key)
        return tree_.current(items_[i - 1]);
    }
    return {};
  }
  bool has(std::string_view key) const { return (*this)[key].kind != ValueKind::kNone; }

  std::optional<std::int64_t> find_integer(std::string_view key) const {
    const std::optional<Value> value = find(key, ValueKind::kInteger);
    return value ? std::optional(static_cast<std::int64_t>(value->bits)) : std::nullopt;
  }

  // A size or an address. The bound lets callers add a few without overflow.
  std::optional<std::size_t> find_size(std::string_view key) const {
    const std::optional<Value> value = find(key, ValueKind::kInteger);
    if (value && value->bits > kLargestNumber) fail(key, "is out of range");
    return value ? std::optional(value->bits) : std::nullopt;
  }

  std::optional<std::string_view> find_text(std::string_view key) const {
    const std::optional<Value> value = find(key, ValueKind::kText);
    return value ? std::optional(tree_.text_of(*value)) : std::nullopt;
  }

  std::optional<bool> find_flag(std::string_view key) const {
    const std::optional<Value> value = find(key, ValueKind::kBool);
    return value ? std::optional(value->bits != 0) : std::nullopt;
  }

  std::optional<Record> find_record(std::string_view key) const {
    const std::optional<Value> value = find(key, ValueKind::kDict);
    return value ? std::optional(Record(tree_, *value, key, index_)) : std::nullopt;
  }

  // 0 if absent.
  double real(std::string_view key) const {
    const Value value = (*this)[key];
    if (value.kind == ValueKind::kReal) return std::bit_cast<double>(value.bits);
    return static_cast<double>(find_integer(key).value_or(0));
  }

  std::size_t size(std::string_view key) const { return required(key, find_size(key)); }
  std::string_view text(std::string_view key) const { return required(key, find_text(key)); }

  // Empty if absent.
  std::span<const Value> list(std::string_view key) const {
    // A writer may share one empty list between `frames` and other fields.
    if (const Value value = (*this)[key]; value.kind == ValueKind::kStack && value.bits == 0)
      return {};
    const std::optional<Value> value = find(key, ValueKind::kList);
    return value ? tree_.items_of(*value) : std::span<const Value>();
  }

  [[noreturn]] void fail(std::string_view key, const char* fault) const {
    reject("'{}' of {} {} {}", key, what_, index_, fault);
  }

 private:
  std::optional<Value> find(std::string_view key, ValueKind kind) const {
    const Value value = (*this)[key];
    if (value.kind == ValueKind::kNone) return std::nullopt;
    if (value.kind != kind) fail(key, "has the wrong type");
    return value;
  }

  template <typename T>
  T required(std::string_view key, const std::optional<T>& value) const {
    if (!value) fail(key, "is missing");
    return *value;
  }

  const Tree& tree_;
  std::string_view what_;
  std::size_t index_;
  std::span<const Value> items_;
};

}  // namespace caulk::trace

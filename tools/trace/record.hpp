// Typed access to a dict of a snapshot, with errors that say where it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tools/trace/pickle.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {

class Record {
 public:
  // `what` and `index` name it in messages, as in "segment 3".
  Record(const pickle::Value& value, const char* what, std::size_t index = 0)
      : what_(what), index_(index) {
    pickle::Dict* const* dict = std::get_if<pickle::Dict*>(&value);
    if (dict == nullptr) reject("{} {} is not a dict", what_, index_);
    dict_ = *dict;
  }

  std::size_t field_count() const { return dict_->items.size(); }

  template <typename T>
  std::optional<T> find(std::string_view key) const {
    const pickle::Value* const value = dict_->find(key);
    if (value == nullptr) return std::nullopt;
    if (!std::holds_alternative<T>(*value)) fail(key, "has the wrong type");
    return std::get<T>(*value);
  }

  // A size or an address. The bound lets callers add two without overflow.
  std::optional<std::size_t> find_size(std::string_view key) const {
    const std::optional<std::int64_t> number = find<std::int64_t>(key);
    if (!number) return std::nullopt;
    if (*number < 0) fail(key, "is out of range");
    return static_cast<std::size_t>(*number);
  }

  std::size_t size(std::string_view key) const { return required(key, find_size(key)); }
  std::string_view text(std::string_view key) const {
    return required(key, find<std::string_view>(key));
  }

  // Empty if absent.
  std::span<const pickle::Value> list(std::string_view key) const {
    const std::optional<pickle::List*> found = find<pickle::List*>(key);
    return found ? std::span<const pickle::Value>((*found)->items)
                 : std::span<const pickle::Value>();
  }

  [[noreturn]] void fail(std::string_view key, const char* fault) const {
    reject("'{}' of {} {} {}", key, what_, index_, fault);
  }

 private:
  template <typename T>
  T required(std::string_view key, const std::optional<T>& value) const {
    if (!value) fail(key, "is missing");
    return *value;
  }

  const char* what_;
  std::size_t index_;
  const pickle::Dict* dict_ = nullptr;
};

}  // namespace caulk::trace

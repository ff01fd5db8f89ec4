// Reads the plain data in a Python pickle. It has no way to import, call or construct anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace caulk::pickle {

struct List;
struct Dict;

// The first is None. Integers from 2^63 to 2^64 wrap, as PyTorch's own do; larger ones are doubles.
// Containers may be shared, and may contain themselves.
using Value =
    std::variant<std::monostate, bool, std::int64_t, double, std::string_view, List*, Dict*>;

// A list, tuple or set.
struct List {
  std::vector<Value> items;
};

struct Dict {
  std::vector<std::pair<Value, Value>> items;

  // Null if the key is absent or its value is None.
  const Value* find(std::string_view key) const;
};

bool is_pickle(std::string_view bytes);

class Document {
 public:
  // Strings point into `bytes`, which must outlive the document. Throws `Error`.
  explicit Document(std::string_view bytes);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  const Value& root() const { return root_; }
  std::size_t size_in_bytes() const { return size_in_bytes_; }

 private:
  class Machine;

  std::size_t size_in_bytes_;
  std::deque<List> lists_;
  std::deque<Dict> dicts_;
  Value root_;
};

}  // namespace caulk::pickle

// Shared references let a small file describe a vast structure. In a real snapshot each record is
// written out, so the tree holds as much as is visited, and a reader may do only that much work.
#pragma once

#include <cstddef>

#include "tools/trace/data/record.hpp"

namespace caulk::trace {

class Allowance {
 public:
  explicit Allowance(const Tree& tree)
      : tree_(tree), values_left_(kMostRepeats + tree.bytes_held() / sizeof(Value)) {}

  // Throws `Error` once the allowance is used up.
  void spend(std::size_t values) {
    if (values > values_left_) reject("the snapshot repeats the same records endlessly");
    values_left_ -= values;
  }

  void spend_bytes(std::size_t bytes) { spend(bytes / sizeof(Value)); }

  Record visit(Value value, const char* what, std::size_t index) {
    const Record record(tree_, value, what, index);
    spend(record.field_count() + 1);
    return record;
  }

 private:
  const Tree& tree_;
  std::size_t values_left_;
};

}  // namespace caulk::trace

// Writes protocol 4, with only the instructions that memory_viz's own reader knows.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "tools/trace/data/pickle_opcodes.hpp"
#include "tools/trace/io/output.hpp"
#include "tools/trace/printable.hpp"

namespace caulk::trace {

class PickleWriter {
 public:
  explicit PickleWriter(Output& output) : output_(output) { put(Opcode::kProto, 4, 1); }
  void finish() { put(Opcode::kStop); }

  void value(bool flag) { put(flag ? Opcode::kNewTrue : Opcode::kNewFalse); }

  void value(std::uint64_t number) {
    if (number < 1U << 8) return put(Opcode::kBinInt1, number, 1);
    if (number < 1U << 31) return put(Opcode::kBinInt, number, 4);
    // The width leaves room for a sign bit of 0.
    const auto width = static_cast<std::size_t>(std::bit_width(number)) / 8 + 1;
    put(Opcode::kLong1, width, 1);
    little_endian(number, width);
  }

  void value(const char* text) { value(std::string_view(text)); }
  void value(std::string_view text) {
    shared(texts_[std::string(text)], [&] {
      const std::string valid = printable(text);
      put(Opcode::kBinUnicode, valid.size(), 4);
      output_.write(valid);
    });
  }

  template <typename T>
  void field(const char* key, T content) {
    value(key);
    value(content);
  }

  void pair(std::uint64_t first, std::uint64_t second) {
    value(first);
    value(second);
    put(Opcode::kTuple2);
  }

  template <typename Body>
  void dict(Body write_fields) {
    enclose(Opcode::kEmptyDict, write_fields, Opcode::kSetItems);
  }

  template <typename Range, typename Body>
  void list(const Range& items, Body write_item) {
    list([&] {
      for (const auto& item : items) write_item(item);
    });
  }

  template <typename Body>
  void list(Body write_items) {
    enclose(Opcode::kEmptyList, write_items, Opcode::kAppends);
  }

  // Writes a value the first time, and a reference after that. `slot` starts as 0.
  template <typename Body>
  void shared(std::uint32_t& slot, Body write) {
    if (slot > 256) return put(Opcode::kLongBinGet, slot - 1, 4);
    if (slot > 0) return put(Opcode::kBinGet, slot - 1, 1);
    write();
    put(Opcode::kMemoize);
    slot = ++remembered_;
  }

 private:
  template <typename Body>
  void enclose(Opcode open, Body write, Opcode close) {
    put(open);
    put(Opcode::kMark);
    write();
    put(close);
  }

  void put(Opcode opcode, std::uint64_t argument = 0, std::size_t width = 0) {
    little_endian(static_cast<std::uint8_t>(opcode), 1);
    little_endian(argument, width);
  }

  void little_endian(std::uint64_t number, std::size_t width) {
    for (; width > 0; --width, number >>= 8) {
      const auto byte = static_cast<char>(number);
      output_.write({&byte, 1});
    }
  }

  Output& output_;
  absl::flat_hash_map<std::string, std::uint32_t> texts_;
  std::uint32_t remembered_ = 0;
};

}  // namespace caulk::trace

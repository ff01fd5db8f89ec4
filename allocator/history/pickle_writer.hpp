// Writes protocol 4. But for `bytes`, it uses only instructions that memory_viz's own reader knows.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "allocator/history/pickle_opcodes.hpp"

namespace caulk::pickle {

class Writer {
 public:
  using Output = std::function<void(std::string_view bytes)>;

  // A text that is written so often that even looking it up would be slow.
  struct Word {
    std::string_view text;
    std::uint32_t slot = 0;
  };

  // Texts must be UTF-8, once `clean` has had them, if there is one.
  explicit Writer(Output output, std::string (*clean)(std::string_view) = nullptr)
      : output_(std::move(output)), clean_(clean) {}

  // A whole pickle, of one dict.
  template <typename Body>
  void document(Body write_fields) {
    put(Opcode::kProto, 4, 1);
    put(Opcode::kEmptyDict);
    continuation(write_fields);
  }

  // More fields for a pickle of one dict, in place of its last byte, which is its STOP.
  template <typename Body>
  void continuation(Body write_fields) {
    enclose(kNoBatches, write_fields, Opcode::kSetItems);
    put(Opcode::kStop);
    flush();
  }

  void value(bool flag) { put_item(flag ? Opcode::kNewTrue : Opcode::kNewFalse); }
  void value(std::uint64_t number) {
    begin_item();
    put_number(number);
  }
  void value(const char* text) { value(std::string_view(text)); }
  void value(std::string_view text) { put_text(texts_[std::string(text)], text); }
  void value(Word& word) { put_text(word.slot, word.text); }
  void bytes(std::string_view data) { put_sized(Opcode::kBinBytes, data); }

  void field(auto&& key, auto&& content) {
    value(key);
    value(content);
  }

  void pair(std::uint64_t first, std::uint64_t second) {
    value(first);
    put_number(second);
    put(Opcode::kTuple2);
  }

  template <typename Body>
  void dict(Body write_fields) {
    put_item(Opcode::kEmptyDict);
    enclose(kNoBatches, write_fields, Opcode::kSetItems);
  }

  template <typename Range, typename Body>
  void list(const Range& items, Body write_item) {
    list([&] {
      for (const auto& item : items) write_item(item);
    });
  }

  template <typename Body>
  void list(Body write_items) {
    put_item(Opcode::kEmptyList);
    enclose(kItemsPerBatch, write_items, Opcode::kAppends);
  }

  // Writes a value the first time, and a reference after that. `slot` starts as 0.
  template <typename Body>
  void shared(std::uint32_t& slot, Body write) {
    if (slot > 0) {
      begin_item();
      return put_slot(Opcode::kBinGet, Opcode::kLongBinGet, slot);
    }
    write();
    slot = ++remembered_;
    put_slot(Opcode::kBinPut, Opcode::kLongBinPut, slot);
  }

 private:
  // As Python does. memory_viz passes a batch as the arguments of one call, which must not be huge.
  static constexpr std::size_t kItemsPerBatch = 1000;
  static constexpr std::size_t kNoBatches = std::numeric_limits<std::size_t>::max();
  // An opcode, a width and nine bytes.
  static constexpr std::size_t kLongestInstruction = 11;

  template <typename Body>
  void enclose(std::size_t batch, Body write, Opcode close) {
    const std::size_t outer = std::exchange(left_in_batch_, batch);
    put(Opcode::kMark);
    write();
    put(close);
    left_in_batch_ = outer;
  }

  void begin_item() {
    if (left_in_batch_-- > 0) return;
    put(Opcode::kAppends);
    put(Opcode::kMark);
    left_in_batch_ = kItemsPerBatch - 1;
  }

  void put_item(Opcode opcode, std::uint64_t argument = 0, std::size_t width = 0) {
    begin_item();
    put(opcode, argument, width);
  }

  void put_slot(Opcode narrow, Opcode wide, std::uint32_t slot) {
    slot > 256 ? put(wide, slot - 1, 4) : put(narrow, slot - 1, 1);
  }

  void put_number(std::uint64_t number) {
    if (number < 1U << 8) return put(Opcode::kBinInt1, number, 1);
    if (number < 1U << 31) return put(Opcode::kBinInt, number, 4);
    // The width leaves room for a sign bit of 0.
    const auto width = static_cast<std::size_t>(std::bit_width(number)) / 8 + 1;
    put(Opcode::kLong1, width, 1);
    little_endian(number, width);
  }

  void put_text(std::uint32_t& slot, std::string_view text) {
    shared(slot, [&] {
      put_sized(Opcode::kBinUnicode, clean_ != nullptr ? clean_(text) : std::string(text));
    });
  }

  void put_sized(Opcode opcode, std::string_view data) {
    put_item(opcode, data.size(), 4);
    for (const char byte : data) {
      if (buffered_ == buffer_.size()) flush();
      buffer_[buffered_++] = static_cast<unsigned char>(byte);
    }
  }

  void put(Opcode opcode, std::uint64_t argument = 0, std::size_t width = 0) {
    if (buffer_.size() - buffered_ < kLongestInstruction) flush();
    little_endian(static_cast<std::uint8_t>(opcode), 1);
    little_endian(argument, width);
  }

  void little_endian(std::uint64_t number, std::size_t width) {
    unsigned char* const bytes = buffer_.data() + buffered_;
    for (std::size_t i = 0; i < width; ++i, number >>= 8) bytes[i] = number & 0xff;
    buffered_ += width;
  }

  void flush() {
    output_({reinterpret_cast<const char*>(buffer_.data()), std::exchange(buffered_, 0)});
  }

  const Output output_;
  std::string (*const clean_)(std::string_view);
  std::array<unsigned char, 1 << 16> buffer_{};
  std::size_t buffered_ = 0;
  std::size_t left_in_batch_ = kNoBatches;
  absl::flat_hash_map<std::string, std::uint32_t> texts_;
  std::uint32_t remembered_ = 0;
};

}  // namespace caulk::pickle

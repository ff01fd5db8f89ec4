// A stream of bytes with lookahead. Readers never hold a whole file.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace caulk::trace {

// How far reading has come, in the file as stored. Another thread may watch it.
struct Meter {
  std::atomic<std::size_t> done{0};
  // 0 for a pipe.
  std::atomic<std::size_t> total{0};
};

class Input {
 public:
  // `-` is standard input. Undoes gzip, zstd, UTF-16 and a byte-order mark. Throws `Error`.
  static std::unique_ptr<Input> open(const std::string& path, Meter& meter);

  explicit Input(const Meter& meter) : meter_(meter) {}
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  virtual ~Input() = default;

  // At least `count` bytes, unless the input ends first. Valid until the next `peek`.
  std::string_view peek(std::size_t count) {
    if (ahead_.size() < count) [[unlikely]] {
      refill(count);
    }
    return ahead_;
  }
  void skip(std::size_t count) { ahead_.remove_prefix(count); }
  std::size_t position() const { return produced_ - ahead_.size(); }

  const Meter& meter() const { return meter_; }
  // Refuses a small file that makes a reader hold a vast amount.
  void check_memory(std::size_t held) const;

 private:
  // 0 at the end. `out` has room for a few kilobytes at least.
  virtual std::size_t produce(std::span<char> out) = 0;
  void refill(std::size_t count);

  const Meter& meter_;
  std::vector<char> buffer_;
  std::string_view ahead_;
  std::size_t produced_ = 0;
  bool has_ended_ = false;
};

}  // namespace caulk::trace

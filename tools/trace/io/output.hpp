// A file that appears whole or not at all.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace caulk::trace {

class Output {
 public:
  // Refuses to replace any of `inputs`. `-` is standard output, and a name that ends in .gz or .zst
  // is compressed. Each call throws `Error`, naming the file.
  Output(std::string path, const std::vector<std::string>& inputs);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void write(std::string_view bytes) {
    buffer_ += bytes;
    if (buffer_.size() >= kChunk) flush();
  }
  // Puts the file at its path. Until then, the path has only what was there before.
  void commit();

 private:
  static constexpr std::size_t kChunk = 4 << 20;

  void flush();
  [[noreturn]] void fail() const;

  const std::string path_;
  // The file that `commit` replaces. Empty for a pipe or a device, which is written in place.
  std::string target_;
  // The name that the file has just before it replaces `target_`.
  std::string partial_;
  int descriptor_ = -1;
  std::string buffer_;
};

}  // namespace caulk::trace

#include "tools/trace/io/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tools/trace/io/decoders.hpp"
#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {
namespace {

class File final : public Input {
 public:
  File(const std::string& path, Meter& meter)
      : Input(meter),
        counted_(meter),
        descriptor_(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) reject("{}", system_error());
    struct stat status {};
    const bool is_regular = fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode);
    meter.done = 0;
    meter.total = is_regular ? static_cast<std::size_t>(status.st_size) : 0;
  }
  ~File() override { close(descriptor_); }

 private:
  std::size_t produce(std::span<char> out) override {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, out.data(), out.size()));
    if (count < 0) reject("{}", system_error());
    counted_.done += static_cast<std::size_t>(count);
    return static_cast<std::size_t>(count);
  }

  Meter& counted_;
  const int descriptor_;
};

}  // namespace

std::unique_ptr<Input> Input::open(const std::string& path, Meter& meter) {
  return decode_text(decompress(std::make_unique<File>(path, meter)));
}

void Input::refill(std::size_t count) {
  constexpr std::size_t kChunk = 64 * kKiB;
  if (has_ended_) return;
  std::size_t size = ahead_.size();
  if (size > 0) std::memmove(buffer_.data(), ahead_.data(), size);
  buffer_.resize(std::max(buffer_.size(), count + kChunk));
  while (size < count && !has_ended_) {
    const std::size_t more = produce(std::span(buffer_).subspan(size));
    has_ended_ = more == 0;
    size += more;
    produced_ += more;
  }
  ahead_ = {buffer_.data(), size};
  if (produced_ > kLargestInput)
    reject("the data is over the limit of {} GiB", kLargestInput / kGiB);
  if (produced_ > kFreeAllowance + kMostExpansion * meter_.done) {
    reject("the data expands over {} times, at byte {}; if that is right, decompress it first",
           kMostExpansion, meter_.done.load());
  }
}

void Input::check_memory(std::size_t held) const {
  if (held <= kFreeAllowance + kMostMemoryPerByte * meter_.done) return;
  reject(
      "the first {} bytes describe far more data than a real recording of that size; if that is "
      "right, decompress it first",
      meter_.done.load());
}

}  // namespace caulk::trace

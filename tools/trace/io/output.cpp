#include "tools/trace/io/output.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <filesystem>
#include <new>
#include <utility>

#include "tools/trace/reject.hpp"

namespace caulk::trace {
namespace {

namespace fs = std::filesystem;

// gzip and zstd each allow a file to be a series of whole pieces.
std::string as_gzip_member(std::string& bytes) {
  constexpr int kWriteHeader = 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWriteHeader,
                   MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string member(deflateBound(&stream, bytes.size()), 0);
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(member.data());
  stream.avail_out = static_cast<uInt>(member.size());
  deflate(&stream, Z_FINISH);
  member.resize(stream.total_out);
  deflateEnd(&stream);
  return member;
}

std::string as_zstd_frame(const std::string& bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), 0);
  const std::size_t size =
      ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  frame.resize(size);
  return frame;
}

}  // namespace

Output::Output(std::string path, const std::vector<std::string>& inputs) : path_(std::move(path)) {
  std::error_code ignored;
  for (const std::string& input : inputs) {
    if (fs::equivalent(input == "-" ? "/dev/stdin" : input, path_, ignored)) {
      reject("{} is the input; choose another name for the output", path_);
    }
  }
  if (path_ == "-") {
    descriptor_ = dup(STDOUT_FILENO);
  } else if (path_ == "/dev/stdout" || path_.starts_with("/dev/fd/") ||
             (fs::exists(path_, ignored) && !fs::is_regular_file(path_, ignored))) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    // A link's target is replaced, and the link stays.
    const fs::path target = fs::weakly_canonical(fs::absolute(path_, ignored), ignored);
    target_ = target;
    partial_ = target.parent_path() / fmt::format(".caulk-{}.partial", getpid());
    // A file with no name vanishes if the process is killed. Not every file system can make one.
    descriptor_ = open(target.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
      descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
  }
  if (descriptor_ < 0) fail();
}

Output::~Output() {
  close(descriptor_);
  if (!partial_.empty()) unlink(partial_.c_str());
}

void Output::flush() {
  if (path_.ends_with(".gz")) buffer_ = as_gzip_member(buffer_);
  if (path_.ends_with(".zst")) buffer_ = as_zstd_frame(buffer_);
  for (std::string_view rest = buffer_; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, rest.data(), rest.size()));
    if (count < 0) fail();
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
  buffer_.clear();
}

void Output::commit() {
  flush();
  if (target_.empty()) return;
  if (fsync(descriptor_) != 0) fail();
  const std::string handle = fmt::format("/proc/self/fd/{}", descriptor_);
  std::error_code ignored;
  if (!fs::equivalent(handle, partial_, ignored) &&
      linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, partial_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail();
  }
  if (rename(partial_.c_str(), target_.c_str()) != 0) fail();
}

void Output::fail() const { reject("cannot write {}: {}", path_, system_error()); }

}  // namespace caulk::trace

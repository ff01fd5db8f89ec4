#include "tools/simulated_gpu/shadow/copies.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

using Block = std::array<char, kSparseBlock>;

bool is_zeros(std::span<const char> bytes) {
  static constexpr Block kZeros{};
  return std::memcmp(bytes.data(), kZeros.data(), bytes.size()) == 0;
}

void write_fully(int file, off_t position, std::span<const char> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = checked(pwrite(file, bytes.data(), bytes.size(), position));
    bytes = bytes.subspan(static_cast<std::size_t>(written));
    position += written;
  }
}

void copy_content(const std::string& from, int copy, off_t size) {
  const Descriptor source(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  if (ioctl(copy, FICLONE, source.get()) == 0) return;
  append_sparsely(copy, 0, static_cast<std::size_t>(size), [&](std::size_t offset, auto block) {
    read_fully(source.get(), static_cast<off_t>(offset), block);
  });
}

}  // namespace

void read_fully(int file, off_t position, std::span<char> block) {
  while (!block.empty()) {
    const ssize_t count = checked(pread(file, block.data(), block.size(), position));
    if (count == 0) throw CallError{EIO};
    block = block.subspan(static_cast<std::size_t>(count));
    position += count;
  }
}

bool has_block_of_zeros(std::size_t size, ByteSource source) {
  Block block;
  for (std::size_t offset = 0; offset + block.size() <= size; offset += block.size()) {
    source(offset, block);
    if (is_zeros(block)) return true;
  }
  return false;
}

void append_sparsely(int file, off_t position, std::size_t size, ByteSource source) {
  Block buffer;
  for (std::size_t offset = 0; offset < size; offset += buffer.size()) {
    const std::span<char> block = std::span(buffer).first(std::min(buffer.size(), size - offset));
    source(offset, block);
    const off_t start = position + static_cast<off_t>(offset);
    if (!is_zeros(block)) {
      write_fully(file, start, block);
    } else if (offset + block.size() == size) {
      // Setting the file's length could cut off what another thread has just written beyond this.
      write_fully(file, start + std::ssize(block) - 1, block.last(1));
      fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, std::ssize(block));
    }
  }
}

void copy_file(const std::string& from, const std::string& to, Content content) {
  const Status status = status_of(from);
  absl::Cleanup remove_part = [&] { std::remove(to.c_str()); };
  if (S_ISLNK(status.st_mode)) {
    checked(symlink(link_target(from).value_or("").c_str(), to.c_str()));
  } else if (S_ISDIR(status.st_mode)) {
    checked(mkdir(to.c_str(), S_IRWXU));
  } else {
    const Descriptor copy(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU));
    if (content == Content::kKept) copy_content(from, copy.get(), status.st_size);
  }
  // Only root can give a file away. Anyone else owns the copy, and so can go on writing to it.
  [[maybe_unused]] const int given = lchown(to.c_str(), status.st_uid, status.st_gid);
  if (!S_ISLNK(status.st_mode)) checked(chmod(to.c_str(), status.st_mode & ALLPERMS));
  const std::array times = {status.st_atim, status.st_mtim};
  checked(utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW));
  std::move(remove_part).Cancel();
}

}  // namespace caulk::shadow

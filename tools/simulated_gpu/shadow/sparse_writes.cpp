#include "tools/simulated_gpu/shadow/sparse_writes.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/simulated_gpu/shadow/copies.hpp"
#include "tools/simulated_gpu/shadow/lookup.hpp"
#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

// Linux writes no more in one call, so every caller is ready to go on from there.
constexpr std::size_t kLargestWrite = 0x7fff'f000;

// The file in the store at whose end the call's first argument is about to write.
std::optional<std::string> file_appended_by(const Tree& tree, const Call& call) {
  const int descriptor = call.int_argument(0);
  std::string file = link_target(link_to_descriptor(call.thread(), descriptor)).value_or("");
  if (!tree.is_in_store(file) || access(file.c_str(), W_OK) != 0) return std::nullopt;
  const Status status = status_of(file);
  const std::string details = absl::StrCat("fdinfo/", descriptor);
  const long flags = thread_figure(call.thread(), details, "flags:").value_or(O_RDONLY);
  const long position = thread_figure(call.thread(), details, "pos:").value_or(-1);
  // Only the kernel can append so that several writers do not overwrite each other.
  const bool is_plain = (flags & O_ACCMODE) != O_RDONLY && (flags & O_APPEND) == 0;
  if (!is_plain || !S_ISREG(status.st_mode) || position < status.st_size) return std::nullopt;
  return file;
}

// The call becomes a seek, which claims its range at once among threads that share the descriptor.
// Returns how many bytes will be written there, or 0 if it has left the call to the kernel.
template <typename Source>
std::size_t take_over(Call& call, const std::string& file, std::size_t wanted, Source source) {
  const std::size_t size = std::min(wanted, kLargestWrite);
  if (!has_block_of_zeros(size, source)) return 0;
  call.replace_with(SYS_lseek, {call.argument(0), size, SEEK_CUR});
  call.then([target = std::make_shared<Descriptor>(open(file.c_str(), O_WRONLY | O_CLOEXEC)), size,
             source](long end) {
    if (end < 0) return end;
    append_sparsely(target->get(), end - static_cast<long>(size), size, source);
    return static_cast<long>(size);
  });
  return size;
}

void write_buffers(const Tree& tree, Call& call, const std::vector<iovec>& buffers) {
  std::size_t size = 0;
  for (const iovec& each : buffers) size += each.iov_len;
  if (size < kSparseBlock) return;
  const std::optional<std::string> file = file_appended_by(tree, call);
  if (!file) return;
  take_over(call, *file, size,
            [buffers, memory = call.memory()](std::size_t offset, std::span<char> block) {
              for (const iovec& each : buffers) {
                const std::size_t skipped = std::min(offset, each.iov_len);
                const std::size_t taken = std::min(block.size(), each.iov_len - skipped);
                if (taken > 0)
                  memory.read(reinterpret_cast<Word>(each.iov_base) + skipped, block.first(taken));
                block = block.subspan(taken);
                offset -= skipped;
              }
            });
}

}  // namespace

void on_write(const Tree& tree, Call& call) {
  const iovec buffer{reinterpret_cast<void*>(call.argument(1)), call.argument(2)};
  write_buffers(tree, call, {buffer});
}

void on_writev(const Tree& tree, Call& call) {
  if (call.argument(2) > IOV_MAX) return;
  std::vector<iovec> buffers(call.argument(2));
  call.memory().read(call.argument(1),
                     {reinterpret_cast<char*>(buffers.data()), buffers.size() * sizeof(iovec)});
  write_buffers(tree, call, buffers);
}

// With the source's offset given, as `shutil.copy` calls it.
void on_sendfile(const Tree& tree, Call& call) {
  const std::optional<std::string> file = file_appended_by(tree, call);
  const std::string link = link_to_descriptor(call.thread(), call.int_argument(1));
  Status status{};
  if (!file || call.argument(2) == 0 || stat(link.c_str(), &status) != 0) return;
  const auto start = call.memory().read<off_t>(call.argument(2));
  if (!S_ISREG(status.st_mode) || start < 0 || status.st_size - start < off_t{kSparseBlock}) return;
  const auto source = std::make_shared<Descriptor>(open(link.c_str(), O_RDONLY | O_CLOEXEC));
  const std::size_t size = std::min(call.argument(3), static_cast<Word>(status.st_size - start));
  const std::size_t written =
      take_over(call, *file, size, [source, start](std::size_t offset, auto block) {
        read_fully(source->get(), start + static_cast<off_t>(offset), block);
      });
  call.memory().write_value(call.argument(2), start + static_cast<off_t>(written));
}

}  // namespace caulk::shadow

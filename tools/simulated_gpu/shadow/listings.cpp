#include "tools/simulated_gpu/shadow/listings.hpp"

#include <dirent.h>

#include <cstddef>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "tools/simulated_gpu/shadow/lookup.hpp"
#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

// Takes as many entries as fit `capacity`, and gives them in the kernel's format.
std::string take_records(std::deque<FolderEntry>& entries, std::size_t capacity) {
  constexpr std::size_t kHeader = offsetof(dirent64, d_name), kAlignment = alignof(dirent64);
  std::string records;
  for (; !entries.empty(); entries.pop_front()) {
    const FolderEntry& entry = entries.front();
    const std::size_t size = (kHeader + entry.name.size() + kAlignment) / kAlignment * kAlignment;
    if (records.size() + size > capacity) break;
    dirent64 record{
        entry.inode, std::ssize(entries), static_cast<unsigned short>(size), entry.type, {}};
    entry.name.copy(record.d_name, NAME_MAX);
    records.append(reinterpret_cast<const char*>(&record), size);
  }
  if (records.empty() && !entries.empty()) throw CallError{EINVAL};
  return records;
}

}  // namespace

void Listings::read(const Tree& tree, Call& call) {
  const int descriptor = call.int_argument(0);
  const Place folder = look_up_descriptor(tree, call.thread(), descriptor).place;
  if (!folder.is_folder()) return;
  const bool is_removed = folder.home == Home::kReal && folder.path.starts_with("/proc/");
  if (is_removed) throw CallError{ENOENT};
  if (!tree.is_changed(folder)) return;

  const std::pair key(thread_figure(call.thread(), "status", "Tgid:").value_or(0), descriptor);
  Listing& listing = listings_[key];
  // The kernel's own listing of the backing runs too, so the position is 0 only at the start.
  if (thread_figure(call.thread(), absl::StrCat("fdinfo/", descriptor), "pos:") == 0) {
    const std::vector<FolderEntry> entries = tree.list(folder);
    listing = {folder.backing, {entries.begin(), entries.end()}};
  }
  // A listing that began before the first change goes on as it began, which POSIX allows.
  if (listing.backing != folder.backing) return;
  call.then([&listing, memory = call.memory(), buffer = call.argument(1),
             capacity = static_cast<unsigned>(call.argument(2))](long result) {
    if (result < 0) return result;
    const std::string records = take_records(listing.entries, capacity);
    memory.write(buffer, records);
    return std::ssize(records);
  });
}

}  // namespace caulk::shadow

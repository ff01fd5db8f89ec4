#include "tools/simulated_gpu/shadow/file_calls.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstring>

#include "tools/boot/variables.hpp"
#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

// A folder's count of links tells `find` how many folders it holds, unless the count is 1.
constexpr nlink_t kUnknownLinks = 1;
// A copy of this size takes seconds, so the user is told why the program waits.
constexpr off_t kSlowCopy = off_t{1} << 30;
constexpr std::size_t kSocketPathOffset = offsetof(sockaddr_un, sun_path);

void show_attributes(Status& shown, const Status& own) {
  shown.st_mode = own.st_mode;
  shown.st_nlink = kUnknownLinks;
  shown.st_atim = own.st_atim;
  shown.st_mtim = own.st_mtim;
}

void show_attributes(struct statx& shown, const Status& own) {
  const auto timestamp = [](const timespec& time) {
    return statx_timestamp{time.tv_sec, static_cast<unsigned>(time.tv_nsec), 0};
  };
  shown.stx_mode = static_cast<std::uint16_t>(own.st_mode);
  shown.stx_nlink = kUnknownLinks;
  shown.stx_atime = timestamp(own.st_atim);
  shown.stx_mtime = timestamp(own.st_mtim);
}

template <typename Format>
void show_attributes_at(const Memory& memory, Word buffer, const Status& own) {
  auto shown = memory.read<Format>(buffer);
  show_attributes(shown, own);
  memory.write_value(buffer, shown);
}

bool is_writable(const Lookup& found) { return found.place.home == Home::kWritable; }

}  // namespace

Lookup FileCall::find(PathArgument path) const {
  const int start = path.start < 0 ? AT_FDCWD : call_.int_argument(path.start);
  const Word address = call_.argument(path.path);
  const std::string text =
      address == 0 && path.may_be_empty ? "" : call_.memory().read_path(address);
  if (text.empty() && path.may_be_empty) return look_up_descriptor(tree_, call_.thread(), start);
  return look_up(tree_, call_.thread(), start, text, path.last_link);
}

void FileCall::redirect(PathArgument path, const Lookup& found, const std::string& backing) {
  if (found.needs_redirect || backing != found.place.path)
    call_.set_argument(path.path, call_.push_text(backing));
}

void FileCall::read(PathArgument path) {
  const Lookup found = find(path);
  redirect(path, found, found.place.backing);
}

void FileCall::read_status(PathArgument path, int buffer, StatusFormat format) {
  const Lookup found = find(path);
  if (!found.place.exists()) throw CallError{ENOENT};
  redirect(path, found, found.place.backing);
  if (!found.place.is_folder() || !tree_.is_changed(found.place)) return;
  call_.then([memory = call_.memory(), address = call_.argument(buffer), format,
              own = status_of(tree_.attributes_of(found.place))](long result) {
    if (result == 0 && format == StatusFormat::kStat)
      show_attributes_at<Status>(memory, address, own);
    if (result == 0 && format == StatusFormat::kStatx)
      show_attributes_at<struct statx>(memory, address, own);
    return result;
  });
}

void FileCall::check_access(PathArgument path) {
  const Lookup found = find(path);
  if (found.place.path == boot::kShadowProbe)
    call_.answer(0);
  else
    redirect(path, found, tree_.attributes_of(found.place));
}

void FileCall::read_link(PathArgument path) {
  // An empty path means the link that the descriptor itself holds open.
  if (call_.memory().read_path(call_.argument(path.path)).empty()) return;
  const Lookup found = find(path);
  redirect(path, found, found.place.backing);
  if (!S_ISLNK(found.place.type) || !found.place.path.starts_with("/proc/")) return;
  const std::string file = link_target(found.place.backing).value_or("");
  const std::optional<Trail> trail = tree_.trail_to(file);
  if (!trail || trail->back().path == file) return;
  const std::string shown = trail->back().path.substr(0, call_.argument(path.path + 2));
  call_.memory().write(call_.argument(path.path + 1), shown);
  call_.answer(std::ssize(shown));
}

void FileCall::read_working_folder() {
  const std::string folder = link_target(link_to_descriptor(call_.thread(), AT_FDCWD)).value_or("");
  const std::optional<Trail> trail = tree_.trail_to(folder);
  if (!trail) throw CallError{ENOENT};
  const std::span<const char> shown(trail->back().path.c_str(), trail->back().path.size() + 1);
  if (shown.size() > call_.argument(1)) throw CallError{ERANGE};
  call_.memory().write(call_.argument(0), shown);
  call_.answer(std::ssize(shown));
}

void FileCall::open(PathArgument path, int flags) {
  const bool follows = (flags & O_NOFOLLOW) == 0;
  if ((flags & O_CREAT) == 0) {
    path.last_link = follows ? LastLink::kFollowed : LastLink::kFollowedWithSlash;
  } else {
    path.last_link = follows && (flags & O_EXCL) == 0 ? LastLink::kFollowedWithoutSlash
                                                      : LastLink::kNeverFollowed;
  }
  const Lookup found = find(path);
  const bool is_copied = found.place.home == Home::kReal && S_ISREG(found.place.type) &&
                         (flags & O_ACCMODE) != O_RDONLY && (flags & O_TRUNC) == 0;
  if (is_copied && status_of(found.place.backing).st_size >= kSlowCopy)
    shadow_.report.add("copying", found.place.path);
  redirect(path, found, prepare_to_open(tree_, found, flags));
}

void FileCall::truncate() { open({0}, call_.argument(1) == 0 ? O_WRONLY | O_TRUNC : O_WRONLY); }

void FileCall::make(PathArgument path, Entry entry) {
  path.last_link = LastLink::kNeverFollowed;
  const Lookup found = find(path);
  redirect(path, found, prepare_to_make(tree_, found, entry));
}

void FileCall::make_node(PathArgument path) {
  // A new name for a device would lead to a disk, or to a GPU that is hidden.
  const auto mode = static_cast<mode_t>(call_.argument(path.path + 1));
  if (S_ISCHR(mode) || S_ISBLK(mode)) throw CallError{EPERM};
  make(path, Entry::kFile);
}

void FileCall::link(PathArgument from, PathArgument to) {
  to.last_link = LastLink::kNeverFollowed;
  const Lookup source = find(from);
  if (!source.place.exists()) throw CallError{ENOENT};
  const Lookup target = find(to);
  // Through a hard link in a writable folder, a later write would reach the real file.
  if (is_writable(target) && !is_writable(source)) throw CallError{EXDEV};
  redirect(to, target, prepare_to_make(tree_, target, Entry::kFile));
  redirect(from, source, prepare_to_link_from(tree_, source.place));
}

void FileCall::remove(PathArgument path, Entry entry) {
  path.last_link = LastLink::kNeverFollowed;
  const Lookup found = find(path);
  if (is_writable(found)) return redirect(path, found, found.place.backing);
  remove_entry(tree_, found, entry);
  call_.answer(0);
}

void FileCall::rename(PathArgument from, PathArgument to, unsigned flags) {
  from.last_link = to.last_link = LastLink::kNeverFollowed;
  const Lookup source = find(from), target = find(to);
  if (is_writable(source) != is_writable(target)) throw CallError{EXDEV};
  if (is_writable(source)) {
    redirect(from, source, source.place.backing);
    redirect(to, target, target.place.backing);
    return;
  }
  rename_entry(tree_, source, target, flags);
  call_.answer(0);
}

void FileCall::change_attributes(PathArgument path) {
  const Lookup found = find(path);
  if (const std::optional<std::string> file = prepare_to_change_attributes(tree_, found.place))
    redirect(path, found, *file);
  else
    call_.answer(0);
}

Word FileCall::change_attributes_of_descriptor() {
  const Place place = look_up_descriptor(tree_, call_.thread(), call_.int_argument(0)).place;
  if (place.home == Home::kWritable) return 0;
  if (const std::optional<std::string> file = prepare_to_change_attributes(tree_, place))
    return call_.push_text(*file);
  call_.answer(0);
  return 0;
}

std::optional<Lookup> FileCall::find_socket(int address, LastLink last_link) const {
  sockaddr_un socket{};
  const auto size = static_cast<socklen_t>(call_.argument(address + 1));
  if (size <= kSocketPathOffset || size > sizeof socket) return std::nullopt;
  call_.memory().read(call_.argument(address), {reinterpret_cast<char*>(&socket), size});
  const std::string_view path(socket.sun_path, strnlen(socket.sun_path, sizeof socket.sun_path));
  // An abstract address begins with a zero byte, and is no file.
  if (socket.sun_family != AF_UNIX || path.empty()) return std::nullopt;
  return look_up(tree_, call_.thread(), AT_FDCWD, path, last_link);
}

void FileCall::redirect_socket(int address, const Lookup& found, const std::string& backing) {
  if (!found.needs_redirect && backing == found.place.path) return;
  sockaddr_un socket{AF_UNIX, {}};
  if (backing.size() >= sizeof socket.sun_path) throw CallError{ENAMETOOLONG};
  backing.copy(socket.sun_path, backing.size());
  call_.set_argument(address, call_.push({reinterpret_cast<const char*>(&socket), sizeof socket}));
  call_.set_argument(address + 1, sizeof socket);
}

void FileCall::bind_socket(int address) {
  const std::optional<Lookup> found = find_socket(address, LastLink::kNeverFollowed);
  if (!found) return;
  if (found->place.exists()) throw CallError{EADDRINUSE};
  redirect_socket(address, *found, prepare_to_make(tree_, *found, Entry::kFile));
}

void FileCall::reach_socket(int address) {
  if (const std::optional<Lookup> found = find_socket(address, LastLink::kFollowed))
    redirect_socket(address, *found, found->place.backing);
}

}  // namespace caulk::shadow

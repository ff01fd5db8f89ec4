#include "tools/simulated_gpu/shadow/system_calls.hpp"

#include <linux/fs.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include <vector>

#include "tools/simulated_gpu/shadow/sparse_writes.hpp"

namespace caulk::shadow {
namespace {

constexpr PathArgument kPath = {0};
constexpr PathArgument kLink = {.path = 0, .last_link = LastLink::kFollowedWithSlash};
// The path of a call whose name ends in "at".
constexpr PathArgument kPathAt = {.path = 1, .start = 0};
// The target of a call such as `renameat`, which has two paths.
constexpr PathArgument kSecondPathAt = {.path = 3, .start = 2};
constexpr auto kAnyFolder = static_cast<Word>(AT_FDCWD);

constexpr PathArgument path_at(int flags) {
  const bool follows = (flags & AT_SYMLINK_NOFOLLOW) == 0;
  return {1, 0, follows ? LastLink::kFollowed : LastLink::kFollowedWithSlash,
          (flags & AT_EMPTY_PATH) != 0};
}

// For the calls that take a null path to mean the descriptor.
PathArgument path_or_null_at(const FileCall& file, int flags) {
  return path_at(file.call().argument(1) == 0 ? flags | AT_EMPTY_PATH : flags);
}

// The C library makes every `fstat` such a call, and it needs no stop.
constexpr scmp_arg_cmp has_a_path(unsigned flags) {
  return {flags, SCMP_CMP_MASKED_EQ, AT_EMPTY_PATH, 0};
}

constexpr scmp_arg_cmp is_request(unsigned request) {
  return {1, SCMP_CMP_MASKED_EQ, ~0U, request};
}

void read_path(FileCall file) { file.read(kPath); }
void read_link_itself(FileCall file) { file.read(kLink); }
void change_path(FileCall file) { file.change_attributes(kPath); }
void change_link_itself(FileCall file) { file.change_attributes(kLink); }

void on_linkat(FileCall file) {
  const int flags = file.flags(4);
  file.link(path_at((flags & AT_SYMLINK_FOLLOW) != 0 ? flags : flags | AT_SYMLINK_NOFOLLOW),
            kSecondPathAt);
}

void on_unlinkat(FileCall file) {
  file.remove(kPathAt, (file.flags(2) & AT_REMOVEDIR) != 0 ? Entry::kFolder : Entry::kFile);
}

void on_name_to_handle_at(FileCall file) {
  const int flags = file.flags(4);
  file.read(path_at((flags & AT_SYMLINK_FOLLOW) != 0 ? flags : flags | AT_SYMLINK_NOFOLLOW));
}

void on_inotify_add_watch(FileCall file) {
  const bool follows = (file.flags(2) & IN_DONT_FOLLOW) == 0;
  file.read({.path = 1, .last_link = follows ? LastLink::kFollowed : LastLink::kFollowedWithSlash});
}

void on_fchmod(FileCall file) {
  Call& call = file.call();
  if (const Word path = file.change_attributes_of_descriptor())
    call.replace_with(SYS_fchmodat, {kAnyFolder, path, call.argument(1)});
}

void on_fchown(FileCall file) {
  Call& call = file.call();
  if (const Word path = file.change_attributes_of_descriptor())
    call.replace_with(SYS_fchownat, {kAnyFolder, path, call.argument(1), call.argument(2), 0});
}

// For a call that differs from `kWithPath` only in having a descriptor for the path.
template <long kWithPath>
void change_descriptor(FileCall file) {
  if (const Word path = file.change_attributes_of_descriptor())
    file.call().replace_with(kWithPath, {path});
}

template <void (*kHandle)(const Tree&, Call&)>
void write_sparsely(FileCall file) {
  kHandle(file.shadow().tree, file.call());
}

}  // namespace

std::span<const Interception> interceptions() {
  using enum StatusFormat;
  static const std::vector<Interception> table = {
      // Reading.
      {"access", [](FileCall f) { f.check_access(kPath); }},
      {"faccessat", [](FileCall f) { f.check_access(kPathAt); }},
      {"faccessat2", [](FileCall f) { f.check_access(path_at(f.flags(3))); }},
      {"stat", [](FileCall f) { f.read_status(kPath, 1, kStat); }},
      {"lstat", [](FileCall f) { f.read_status(kLink, 1, kStat); }},
      {"newfstatat", [](FileCall f) { f.read_status(path_at(f.flags(3)), 2, kStat); },
       has_a_path(3)},
      {"statx", [](FileCall f) { f.read_status(path_at(f.flags(2)), 4, kStatx); }, has_a_path(2)},
      {"readlink", [](FileCall f) { f.read_link(kLink); }},
      {"readlinkat", [](FileCall f) { f.read_link(path_at(AT_SYMLINK_NOFOLLOW)); }},
      {"getcwd", [](FileCall f) { f.read_working_folder(); }},
      {"getdents64", [](FileCall f) { f.shadow().listings.read(f.shadow().tree, f.call()); }},
      {"chdir", read_path},
      {"statfs", read_path},
      {"getxattr", read_path},
      {"listxattr", read_path},
      {"lgetxattr", read_link_itself},
      {"llistxattr", read_link_itself},
      {"inotify_add_watch", on_inotify_add_watch},
      {"name_to_handle_at", on_name_to_handle_at},

      // Content.
      {"open", [](FileCall f) { f.open(kPath, f.flags(1)); }},
      {"openat", [](FileCall f) { f.open(kPathAt, f.flags(2)); }},
      {"creat", [](FileCall f) { f.open(kPath, O_WRONLY | O_CREAT | O_TRUNC); }},
      {"truncate", [](FileCall f) { f.truncate(); }},
      {"write", write_sparsely<on_write>, scmp_arg_cmp{2, SCMP_CMP_GE, kSparseBlock, 0}},
      {"writev", write_sparsely<on_writev>},
      {"sendfile", write_sparsely<on_sendfile>},

      // Entries of folders.
      {"mkdir", [](FileCall f) { f.make(kPath, Entry::kFolder); }},
      {"mkdirat", [](FileCall f) { f.make(kPathAt, Entry::kFolder); }},
      {"mknod", [](FileCall f) { f.make_node(kPath); }},
      {"mknodat", [](FileCall f) { f.make_node(kPathAt); }},
      {"symlink", [](FileCall f) { f.make({.path = 1}, Entry::kFile); }},
      {"symlinkat", [](FileCall f) { f.make({.path = 2, .start = 1}, Entry::kFile); }},
      {"link", [](FileCall f) { f.link(kLink, {.path = 1}); }},
      {"linkat", on_linkat},
      {"unlink", [](FileCall f) { f.remove(kPath, Entry::kFile); }},
      {"rmdir", [](FileCall f) { f.remove(kPath, Entry::kFolder); }},
      {"unlinkat", on_unlinkat},
      {"rename", [](FileCall f) { f.rename(kPath, {.path = 1}, 0); }},
      {"renameat", [](FileCall f) { f.rename(kPathAt, kSecondPathAt, 0); }},
      {"renameat2",
       [](FileCall f) { f.rename(kPathAt, kSecondPathAt, static_cast<unsigned>(f.flags(4))); }},

      // Attributes, which can be changed through a descriptor that was opened only to read.
      {"chmod", change_path},
      {"chown", change_path},
      {"utime", change_path},
      {"utimes", change_path},
      {"setxattr", change_path},
      {"removexattr", change_path},
      {"lchown", change_link_itself},
      {"lsetxattr", change_link_itself},
      {"lremovexattr", change_link_itself},
      {"fchmodat", [](FileCall f) { f.change_attributes(kPathAt); }},
      {"fchownat", [](FileCall f) { f.change_attributes(path_at(f.flags(4))); }},
      {"futimesat", [](FileCall f) { f.change_attributes(path_or_null_at(f, 0)); }},
      {"utimensat", [](FileCall f) { f.change_attributes(path_or_null_at(f, f.flags(3))); }},
      {"fchmod", on_fchmod},
      {"fchown", on_fchown},
      {"fsetxattr", change_descriptor<SYS_setxattr>},
      {"fremovexattr", change_descriptor<SYS_removexattr>},

      // Unix sockets and programs.
      {"bind", [](FileCall f) { f.bind_socket(1); }},
      {"connect", [](FileCall f) { f.reach_socket(1); }},
      {"sendto", [](FileCall f) { f.reach_socket(4); }, scmp_arg_cmp{4, SCMP_CMP_NE, 0, 0}},
      {"execve", [](FileCall f) { f.execute(kPath); }},
      {"execveat", [](FileCall f) { f.execute(path_at(f.flags(4))); }},
  };
  return table;
}

std::span<const Refusal> refusals() {
  static const std::vector<Refusal> table = {
      // Calls whose callers fall back on intercepted ones, as they do on an older kernel.
      {"copy_file_range", ENOSYS},
      {"getdents", ENOSYS},
      {"io_uring_setup", ENOSYS},
      {"openat2", ENOSYS},

      // Calls that change what a path means, or reach a file without one.
      {"acct", EPERM},
      {"chroot", EPERM},
      {"fanotify_init", EPERM},
      {"fsmount", EPERM},
      {"fsopen", EPERM},
      {"fspick", EPERM},
      {"mount", EPERM},
      {"mount_setattr", EPERM},
      {"move_mount", EPERM},
      {"open_by_handle_at", EPERM},
      {"open_tree", EPERM},
      {"pidfd_getfd", EPERM},
      {"pivot_root", EPERM},
      {"quotactl", EPERM},
      {"quotactl_fd", EPERM},
      {"setns", EPERM},
      {"swapon", EPERM},
      {"umount2", EPERM},

      // What `chattr` calls.
      {"ioctl", ENOTTY, is_request(FS_IOC_SETFLAGS)},
      {"ioctl", ENOTTY, is_request(FS_IOC_SETVERSION)},
      {"ioctl", ENOTTY, is_request(FS_IOC_FSSETXATTR)},
  };
  return table;
}

}  // namespace caulk::shadow

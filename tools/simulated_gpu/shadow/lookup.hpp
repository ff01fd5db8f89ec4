// Follows a path through the tree, as the kernel would through the real files.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "tools/simulated_gpu/shadow/tree.hpp"

namespace caulk::shadow {

// What becomes of a link at the end of the path.
enum class LastLink {
  kFollowed,
  // As by `lstat`, which still follows "link/".
  kFollowedWithSlash,
  // As by `open` with O_CREAT, which refuses "link/" without a look at it.
  kFollowedWithoutSlash,
  // As by the calls that make, remove or rename an entry.
  kNeverFollowed,
};

struct Lookup {
  // The place need not exist, but its folder does.
  Place place;
  // The last name in the path, which may be "." or "..".
  std::string last_name = {};
  bool ends_in_slash = false;
  // Whether the kernel would come to another file, if it were given the path as it is.
  bool needs_redirect = false;

  bool names_an_entry() const {
    return !last_name.empty() && last_name != "." && last_name != "..";
  }
};

// A relative path starts at the thread's descriptor `start`, or at its folder for AT_FDCWD.
Lookup look_up(const Tree& tree, pid_t thread, int start, std::string_view path, LastLink last);

// The file behind a descriptor. One that is already open for writing counts as writable: it is in
// the store, or the user opened it for the program, as with `> log`.
Lookup look_up_descriptor(const Tree& tree, pid_t thread, int descriptor);

// The link in /proc to a thread's open file, or to its folder for AT_FDCWD.
std::string link_to_descriptor(pid_t thread, int descriptor);

}  // namespace caulk::shadow

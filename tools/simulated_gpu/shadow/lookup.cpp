#include "tools/simulated_gpu/shadow/lookup.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

// Linux gives up on a path after this many links.
constexpr int kMostLinks = 40;

bool is_moved(const Place& place) { return place.backing != place.path; }

// The links in /proc that stand for an open file, as opposed to those that only hold a path.
bool is_magic_link(const Place& link, std::string_view target) {
  return link.path.starts_with("/proc/") &&
         (target.starts_with('/') || target.find(':') != std::string_view::npos);
}

// A trail of one place, if the file has no name: a pipe, or a file that has been removed.
Trail trail_through_magic_link(const Tree& tree, const std::string& link,
                               const std::string& target) {
  // The link's own mode says how its file was opened. Those to folders have every bit.
  const mode_t access = status_of(link).st_mode;
  const bool is_open_for_writing = (access & S_IWUSR) != 0 && (access & S_IWOTH) == 0;
  if (!is_open_for_writing) {
    if (std::optional<Trail> trail = tree.trail_to(target)) return std::move(*trail);
  }
  const mode_t type = target.starts_with('/') ? status_of(target).st_mode & S_IFMT : 0;
  if (type != 0 && !is_open_for_writing) return {{link, target, type, Home::kReal}};
  return {{link, link, S_IFREG, Home::kWritable}};
}

Trail trail_to_descriptor(const Tree& tree, pid_t thread, int descriptor) {
  const std::string link = link_to_descriptor(thread, descriptor);
  const std::optional<std::string> target = link_target(link);
  if (!target) throw CallError{EBADF};
  return trail_through_magic_link(tree, link, *target);
}

class Walk {
 public:
  Walk(const Tree& tree, pid_t thread, std::string_view path, LastLink last_link)
      : tree_(tree), thread_(thread), rest_(path), last_link_(last_link) {}

  Lookup from(Trail start) {
    jump_to(std::move(start));
    while (take_name()) step();
    const Place& end = trail_.back();
    if (found_.ends_in_slash && follows_link() && end.exists() && !end.is_folder())
      throw CallError{ENOTDIR};
    found_.place = std::move(trail_.back());
    return std::move(found_);
  }

 private:
  bool take_name() {
    const std::size_t start = rest_.find_first_not_of('/');
    if (start == std::string::npos) return false;
    const std::size_t end = std::min(rest_.find('/', start), rest_.size());
    found_.last_name = rest_.substr(start, end - start);
    rest_.erase(0, end);
    found_.ends_in_slash = !rest_.empty();
    return true;
  }

  void step() {
    const Place& folder = trail_.back();
    const bool has_no_name = trail_.size() == 1 && folder.path != "/";
    if (!folder.exists() || has_no_name) throw CallError{ENOENT};
    if (!folder.is_folder()) throw CallError{ENOTDIR};
    if (found_.last_name == ".." && trail_.size() > 1) trail_.pop_back();
    if (!found_.names_an_entry()) return;

    Place place = tree_.child(folder, found_.last_name);
    found_.needs_redirect |= is_moved(place);
    if (S_ISLNK(place.type) && follows_link())
      follow(place);
    else
      trail_.push_back(std::move(place));
  }

  bool follows_link() const {
    const bool is_last = rest_.find_first_not_of('/') == std::string::npos;
    const LastLink by_slash =
        found_.ends_in_slash ? LastLink::kFollowedWithSlash : LastLink::kFollowedWithoutSlash;
    return !is_last || last_link_ == LastLink::kFollowed || last_link_ == by_slash;
  }

  void follow(const Place& link) {
    if (++links_ > kMostLinks) throw CallError{ELOOP};
    // Read by the supervisor, these two links would lead to itself and not to the program.
    if (link.path == "/proc/self" || link.path == "/proc/thread-self") {
      rest_.insert(0, std::to_string(thread_));
      return;
    }
    const std::optional<std::string> target = link_target(link.backing);
    if (!target) throw CallError{errno};
    if (is_magic_link(link, *target)) {
      jump_to(trail_through_magic_link(tree_, link.path, *target));
      return;
    }
    if (target->starts_with('/')) trail_.resize(1);
    rest_.insert(0, *target);
  }

  void jump_to(Trail trail) {
    trail_ = std::move(trail);
    found_.needs_redirect |= std::ranges::any_of(trail_, is_moved);
  }

  const Tree& tree_;
  const pid_t thread_;
  std::string rest_;
  const LastLink last_link_;
  Trail trail_;
  Lookup found_;
  int links_ = 0;
};

}  // namespace

std::string link_to_descriptor(pid_t thread, int descriptor) {
  return descriptor == AT_FDCWD ? absl::StrCat("/proc/", thread, "/cwd")
                                : absl::StrCat("/proc/", thread, "/fd/", descriptor);
}

Lookup look_up(const Tree& tree, pid_t thread, int start, std::string_view path, LastLink last) {
  if (path.empty()) throw CallError{ENOENT};
  return Walk(tree, thread, path, last)
      .from(path.starts_with('/') ? Trail{Tree::root()} : trail_to_descriptor(tree, thread, start));
}

Lookup look_up_descriptor(const Tree& tree, pid_t thread, int descriptor) {
  return {.place = trail_to_descriptor(tree, thread, descriptor).back()};
}

}  // namespace caulk::shadow

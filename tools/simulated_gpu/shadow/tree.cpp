#include "tools/simulated_gpu/shadow/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tools/simulated_gpu/shadow/copies.hpp"
#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

// Far more than a program's libraries have, and only megabytes if it walks a huge data set.
constexpr std::size_t kMostFoldersRemembered = 50'000;

// The least string that sorts after every path in `folder`.
std::string after_all_in(std::string_view folder) {
  std::string bound = joined(folder, "");
  ++bound.back();
  return bound;
}

bool is_below(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && path.substr(folder.size()).starts_with('/');
}

bool has_same_content_and_mode(const Status& one, const Status& other) {
  return one.st_mode == other.st_mode && one.st_size == other.st_size &&
         one.st_mtim.tv_sec == other.st_mtim.tv_sec && one.st_mtim.tv_nsec == other.st_mtim.tv_nsec;
}

}  // namespace

std::string parent_of(std::string_view path) {
  return std::string(path.substr(0, std::max<std::size_t>(1, path.rfind('/'))));
}

std::string joined(std::string_view folder, std::string_view name) {
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(name);
}

Tree::Tree(std::string store, std::string store_in_memory, std::vector<WritableEntries> writable)
    : store_(std::move(store)),
      store_in_memory_(std::move(store_in_memory)),
      writable_(std::move(writable)) {
  writable_.push_back({"/", "proc"});
}

const std::string& Tree::store_for(std::string_view path) const {
  return is_below(path, "/dev/shm") ? store_in_memory_ : store_;
}

bool Tree::is_in_store(std::string_view file) const {
  return is_below(file, store_) || is_below(file, store_in_memory_);
}

bool Tree::is_writable(const Place& folder, std::string_view name) const {
  return folder.home == Home::kWritable || std::ranges::any_of(writable_, [&](const auto& each) {
           return each.folder == folder.path &&
                  fnmatch(each.pattern.c_str(), std::string(name).c_str(), FNM_EXTMATCH) == 0;
         });
}

mode_t Tree::type_of(const Place& place) const {
  if (place.home == Home::kReal && real_folders_.contains(place.backing)) return S_IFDIR;
  const mode_t type = status_of(place.backing).st_mode & S_IFMT;
  if (place.home == Home::kReal && S_ISDIR(type)) {
    if (real_folders_.size() == kMostFoldersRemembered) real_folders_.clear();
    real_folders_.insert(place.backing);
  }
  return type;
}

Place Tree::child(const Place& folder, std::string_view name) const {
  if (name.size() > NAME_MAX) throw CallError{ENAMETOOLONG};
  Place place{joined(folder.path, name), {}};
  const auto overlay = overlays_.find(place.path);
  const bool has_own_backing = overlay != overlays_.end() && overlay->second.backing != place.path;
  if (!has_own_backing && is_writable(folder, name)) {
    place.backing = place.path;
    place.home = Home::kWritable;
  } else {
    place.backing =
        overlay != overlays_.end() ? overlay->second.backing : joined(folder.backing, name);
    if (is_in_store(place.backing)) place.home = Home::kStore;
  }
  place.type = type_of(place);
  return place;
}

Trail Tree::trail_along(std::string_view path) const {
  Trail trail = {root()};
  for (const auto name : absl::StrSplit(std::string(path), '/', absl::SkipEmpty()))
    trail.push_back(child(trail.back(), {name.data(), name.size()}));
  return trail;
}

std::optional<Trail> Tree::trail_to(const std::string& file) const {
  if (!file.starts_with('/')) return std::nullopt;
  std::string path = file;
  for (std::string start = file; start != "/"; start = parent_of(start)) {
    if (const auto known = paths_by_backing_.find(start); known != paths_by_backing_.end()) {
      path.replace(0, start.size(), known->second);
      break;
    }
  }
  Trail trail = trail_along(path);
  const auto overlay = overlays_.find(path);
  const bool is_original = overlay != overlays_.end() && overlay->second.original == file;
  if (!trail.back().exists() || (trail.back().backing != file && !is_original)) return std::nullopt;
  return trail;
}

bool Tree::is_changed(const Place& folder) const {
  return folder.home == Home::kStore || attributes_of(folder) != folder.backing;
}

std::vector<FolderEntry> Tree::list(const Place& folder) const {
  std::vector<FolderEntry> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.backing.c_str()), closedir);
  if (stream == nullptr) throw CallError{errno};
  while (const dirent* const entry = readdir(stream.get())) {
    if (!overlays_.contains(joined(folder.path, entry->d_name)))
      entries.push_back({entry->d_name, entry->d_ino, entry->d_type});
  }
  const std::string start = joined(folder.path, "");
  auto overlay = overlays_.upper_bound(start);
  while (overlay != overlays_.end() && overlay->first.starts_with(start)) {
    const std::string& path = overlay->first;
    if (const std::size_t slash = path.find('/', start.size()); slash != std::string::npos) {
      overlay = overlays_.lower_bound(after_all_in(path.substr(0, slash)));
      continue;
    }
    if (const Status status = status_of(overlay->second.backing); status.st_mode != 0) {
      entries.push_back({path.substr(start.size()), status.st_ino,
                         static_cast<unsigned char>(IFTODT(status.st_mode))});
    }
    ++overlay;
  }
  return entries;
}

const std::string& Tree::attributes_of(const Place& place) const {
  const auto overlay = overlays_.find(place.path);
  const bool has_twin = overlay != overlays_.end() && !overlay->second.twin.empty();
  return has_twin ? overlay->second.twin : place.backing;
}

const std::string& Tree::own_attributes_of(const Place& folder) {
  if (!is_changed(folder)) {
    std::string twin = unused_name(folder.path);
    copy_file(folder.backing, twin, Content::kDropped);
    set(folder.path, {.backing = folder.backing, .twin = std::move(twin)});
  }
  return attributes_of(folder);
}

std::string Tree::unused_name(std::string_view path) {
  return absl::StrCat(store_for(path), "/", absl::Hex(++names_used_));
}

std::string Tree::reserve(const Place& vacant) {
  // Threads that make one file at once get one name, so that the kernel decides between them.
  if (vacant.home == Home::kStore && overlays_.contains(vacant.path)) return vacant.backing;
  std::string backing = unused_name(vacant.path);
  set(vacant.path, {backing});
  return backing;
}

void Tree::set(const std::string& path, Overlay overlay) {
  for (const std::string* const file : {&overlay.backing, &overlay.original}) {
    if (!file->empty()) paths_by_backing_[*file] = path;
  }
  overlays_[path] = std::move(overlay);
}

Tree::Overlays Tree::take(const std::string& path) {
  Overlays taken;
  taken.insert(overlays_.extract(path));
  const auto end = overlays_.lower_bound(after_all_in(path));
  for (auto each = overlays_.lower_bound(path + '/'); each != end;)
    taken.insert(overlays_.extract(each++));
  for (const auto& [_, overlay] : taken) {
    paths_by_backing_.erase(overlay.backing);
    paths_by_backing_.erase(overlay.original);
  }
  return taken;
}

void Tree::vacate(const Place& place) {
  if (at(place.path).exists()) set(place.path, {unused_name(place.path)});
}

void Tree::replace_with_copy(const Place& real, const std::string& copy) {
  set(real.path, {.backing = copy, .original = real.backing});
}

void Tree::remove(const Place& place) {
  if (place.home == Home::kStore) checked(std::remove(place.backing.c_str()));
  take(place.path);
  vacate(place);
}

void Tree::move(const Place& from, const Place& to) {
  // A reader that was given the target's backing a moment ago must find one file or the other.
  const bool takes_backing = from.home == Home::kStore && to.home == Home::kStore && to.exists();
  if (takes_backing)
    checked(rename(from.backing.c_str(), to.backing.c_str()));
  else if (to.exists())
    remove(to);
  take(to.path);
  Overlays moved = take(from.path);
  moved[from.path].backing = takes_backing ? to.backing : from.backing;
  for (auto& [path, overlay] : moved)
    set(to.path + path.substr(from.path.size()), std::move(overlay));
  vacate(from);
}

std::vector<Change> Tree::changes() const {
  std::vector<Change> found;
  for (const auto& [path, overlay] : overlays_) {
    // The program may have made a file below a real one that its user cannot look into.
    const auto status_if_visible = [](const std::string& file) {
      Status status{};
      lstat(file.c_str(), &status);
      return status;
    };
    const Status before = status_if_visible(path), after = status_if_visible(overlay.backing);
    const Place place{path, overlay.backing, after.st_mode & S_IFMT};
    const bool is_unwritten_copy =
        overlay.original == path && has_same_content_and_mode(before, after);
    if (overlay.backing == path || is_unwritten_copy) continue;
    if (before.st_mode != 0)
      found.push_back({place.exists() ? "changed" : "removed", place});
    else if (place.exists())
      found.push_back({"made", place});
  }
  return found;
}

}  // namespace caulk::shadow

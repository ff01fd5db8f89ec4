// The files as the program sees them: the real ones, with its own changes laid over them.
//
// Each path has a *backing*, the file on disk that holds its content. At first that is the real
// file of the same path. The tree gives a path another backing: a file in the *store* for what the
// program writes, a name in the store that does not exist for what it removes, or another real file
// for what it renames. So nothing is copied for a rename or a removal, however large the folder.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace caulk::shadow {

enum class Home {
  // The user's file, which must not change.
  kReal,
  kStore,
  // A real file that may change: Caulk's own output, or what the kernel shows in /proc.
  kWritable,
};

struct Place {
  // Absolute, with no link, "." or ".." in it.
  std::string path;
  std::string backing;
  // The `S_IFMT` bits, or 0 if nothing is here.
  mode_t type = 0;
  Home home = Home::kReal;

  bool exists() const { return type != 0; }
  bool is_folder() const { return S_ISDIR(type); }
};

// From the root to a place, with every folder on the way.
using Trail = std::vector<Place>;

// The entries of `folder` whose names match `pattern`, in ksh's notation, and all below them.
struct WritableEntries {
  std::string folder;
  std::string pattern;
};

struct FolderEntry {
  std::string name;
  ino_t inode;
  unsigned char type;
};

struct Change {
  std::string_view kind;
  Place place;
};

class Tree {
 public:
  // What is written in /dev/shm goes to `store_in_memory`, which should be as fast as /dev/shm is.
  Tree(std::string store, std::string store_in_memory, std::vector<WritableEntries> writable);

  const std::string& store_for(std::string_view path) const;
  bool is_in_store(std::string_view file) const;

  static Place root() { return {"/", "/", S_IFDIR}; }
  Place child(const Place& folder, std::string_view name) const;
  Place at(std::string_view path) const { return trail_along(path).back(); }
  // Where the program sees a file that the kernel has named. Nothing, if it has removed it.
  std::optional<Trail> trail_to(const std::string& file) const;

  // Whether a listing of the folder's backing would be wrong.
  bool is_changed(const Place& folder) const;
  std::vector<FolderEntry> list(const Place& folder) const;
  // The file that has the place's mode and times. A real folder stays its own backing, so that its
  // inode never changes, and gets an empty twin in the store for these.
  const std::string& attributes_of(const Place& place) const;
  const std::string& own_attributes_of(const Place& folder);

  // The name in the store under which the caller is to make the file of a vacant place.
  std::string reserve(const Place& vacant);
  // A new name in the store, under which the caller is to make a file for `path`.
  std::string unused_name(std::string_view path);

  void replace_with_copy(const Place& real, const std::string& copy);
  void remove(const Place& place);
  void move(const Place& from, const Place& to);

  // "made", "changed" or "removed", against the real files, in the order of their paths.
  std::vector<Change> changes() const;

 private:
  struct Overlay {
    std::string backing;
    // The real file that `backing` is a copy of, which the program may still have open.
    std::string original = {};
    std::string twin = {};
  };
  using Overlays = std::map<std::string, Overlay, std::less<>>;

  Trail trail_along(std::string_view path) const;
  bool is_writable(const Place& folder, std::string_view name) const;
  mode_t type_of(const Place& place) const;
  void set(const std::string& path, Overlay overlay);
  // Takes out the overlays at and below a path.
  Overlays take(const std::string& path);
  void vacate(const Place& place);

  const std::string store_;
  const std::string store_in_memory_;
  std::vector<WritableEntries> writable_;
  Overlays overlays_;
  absl::flat_hash_map<std::string, std::string> paths_by_backing_;
  // Most of a lookup's time would go into asking again about the folders on its way.
  mutable absl::flat_hash_set<std::string> real_folders_;
  std::uint64_t names_used_ = 0;
};

std::string parent_of(std::string_view path);
std::string joined(std::string_view folder, std::string_view name);

}  // namespace caulk::shadow

// Carries out the program's system calls on the tree.
#pragma once

#include <fcntl.h>

#include <string>

#include "tools/simulated_gpu/shadow/edits.hpp"
#include "tools/simulated_gpu/shadow/listings.hpp"
#include "tools/simulated_gpu/shadow/lookup.hpp"
#include "tools/simulated_gpu/shadow/report.hpp"
#include "tools/simulated_gpu/shadow/thread.hpp"
#include "tools/simulated_gpu/shadow/tree.hpp"

namespace caulk::shadow {

struct Shadow {
  Tree tree;
  Report report;
  Listings listings = {};
};

// Where a call has a path, by the positions of its arguments.
struct PathArgument {
  int path;
  // The position of the descriptor at which a relative path starts, if the call has one.
  int start = -1;
  LastLink last_link = LastLink::kFollowed;
  // Whether an empty or null path stands for the file of the descriptor at `start`.
  bool may_be_empty = false;
};

enum class StatusFormat { kStat, kStatx };

class FileCall {
 public:
  FileCall(Shadow& shadow, Call& call) : shadow_(shadow), tree_(shadow.tree), call_(call) {}

  Shadow& shadow() const { return shadow_; }
  Call& call() const { return call_; }
  int flags(int index) const { return call_.int_argument(index); }

  // For a call that changes nothing, and needs no more than the file's backing.
  void read(PathArgument path);
  void read_status(PathArgument path, int buffer, StatusFormat format);
  void check_access(PathArgument path);
  // The buffer and its size follow the path.
  void read_link(PathArgument path);
  void read_working_folder();

  void open(PathArgument path, int flags);
  void truncate();
  void make(PathArgument path, Entry entry);
  // The mode follows the path.
  void make_node(PathArgument path);
  void link(PathArgument from, PathArgument to);
  void remove(PathArgument path, Entry entry);
  void rename(PathArgument from, PathArgument to, unsigned flags);
  void change_attributes(PathArgument path);
  // For `fchmod` and its like. Returns the address of a path on which the caller is to make the
  // change, or 0 if the call needs no more.
  Word change_attributes_of_descriptor();

  // The length of the socket's address follows it.
  void bind_socket(int address);
  void reach_socket(int address);

  // The arguments follow the path. It is in programs.cpp.
  void execute(PathArgument path);

 private:
  Lookup find(PathArgument path) const;
  void redirect(PathArgument path, const Lookup& found, const std::string& backing);
  std::optional<Lookup> find_socket(int address, LastLink last_link) const;
  void redirect_socket(int address, const Lookup& found, const std::string& backing);

  Shadow& shadow_;
  Tree& tree_;
  Call& call_;
};

}  // namespace caulk::shadow

// Answers `getdents64` for a folder that the program has changed.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>

#include "tools/simulated_gpu/shadow/thread.hpp"
#include "tools/simulated_gpu/shadow/tree.hpp"

namespace caulk::shadow {

class Listings {
 public:
  void read(const Tree& tree, Call& call);

 private:
  // What is left of the entries that a folder had when the program began to list it.
  struct Listing {
    std::string backing;
    std::deque<FolderEntry> entries;
  };

  // By process and descriptor.
  std::map<std::pair<long, int>, Listing> listings_;
};

}  // namespace caulk::shadow

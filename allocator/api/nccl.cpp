#include "allocator/api/nccl.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <list>
#include <string>
#include <string_view>
#include <vector>

namespace caulk {
namespace {

constexpr const char* kGraphRegister = "NCCL_GRAPH_REGISTER";

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool sets_graph_register(const std::string& path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(std::string(kGraphRegister) + "=")) return true;
  }
  return false;
}

// setenv may free the list of variables while another thread's getenv walks it, and a library
// cannot know that there is no such thread. So this publishes a new list, and frees none.
void set_beside_readers(std::string_view name, std::string_view value) {
  struct Environment {
    std::string added;
    std::vector<char*> variables;
  };
  static auto* const published = new std::list<Environment>;

  const std::string prefix = std::string(name) + "=";
  Environment& next = published->emplace_back();
  next.added = prefix + std::string(value);
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with(prefix)) next.variables.push_back(*each);
  }
  next.variables.insert(next.variables.end(), {next.added.data(), nullptr});
  std::atomic_ref(environ).store(next.variables.data());
}

}  // namespace

bool is_nccl_graph_register_set() {
  const std::string named = variable("NCCL_CONF_FILE");
  return !variable(kGraphRegister).empty() ||
         sets_graph_register(named.empty() ? variable("HOME") + "/.nccl.conf" : named) ||
         sets_graph_register("/etc/nccl.conf");
}

void keep_nccl_from_registering_pages() {
  if (!is_nccl_graph_register_set()) set_beside_readers(kGraphRegister, "0");
}

}  // namespace caulk

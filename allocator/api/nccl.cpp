#include "allocator/api/nccl.hpp"

#include <cstdlib>
#include <fstream>
#include <string>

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

}  // namespace

bool is_nccl_graph_register_set() {
  const std::string named = variable("NCCL_CONF_FILE");
  return !variable(kGraphRegister).empty() ||
         sets_graph_register(named.empty() ? variable("HOME") + "/.nccl.conf" : named) ||
         sets_graph_register("/etc/nccl.conf");
}

void keep_nccl_from_registering_pages() {
  if (!is_nccl_graph_register_set()) setenv(kGraphRegister, "0", 1);
}

}  // namespace caulk

#include "allocator/base/host_memory.hpp"

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "caulk/types.hpp"

namespace caulk {
namespace {

// The number after the word `key`, or with no key the first; `nullopt` if there is none.
std::optional<std::size_t> number_in(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// The files of a control group, by which containers and Slurm limit a job.
struct GroupFiles {
  // What comes before the group's path in /proc/self/cgroup.
  const char* tag;
  const char* mount;
  const char* limit;
  const char* usage;
  const char* droppable_cache;
};

constexpr GroupFiles kVersion1{":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes",
                               "/memory.usage_in_bytes", "total_inactive_file"};
constexpr GroupFiles kVersion2{"0::", "/sys/fs/cgroup", "/memory.max", "/memory.current",
                               "inactive_file"};

// Each group above the process's own may have a limit too.
std::size_t left_in_groups(const std::string& root, const GroupFiles& files, std::string group) {
  std::size_t left = kUnlimited;
  for (;; group.erase(group.rfind('/'))) {
    const std::string folder = absl::StrCat(root, files.mount, group);
    if (const std::optional<std::size_t> limit = number_in(folder + files.limit)) {
      const std::size_t cache =
          number_in(folder + "/memory.stat", files.droppable_cache).value_or(0);
      const std::size_t usage = std::max(number_in(folder + files.usage).value_or(0), cache);
      left = std::min(left, *limit - std::min(*limit, usage - cache));
    }
    if (!group.starts_with('/')) return left;
  }
}

}  // namespace

std::size_t spare_host_memory(std::size_t pinned, const std::string& root) {
  // For the rest of the job, such as its loaders' next batches.
  constexpr std::size_t kLeftOver = kGiB;
  const std::optional<std::size_t> kibibytes = number_in(root + "/proc/meminfo", "MemAvailable:");
  std::size_t left = kibibytes ? *kibibytes * kKiB : kUnlimited;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const GroupFiles& files : {kVersion1, kVersion2}) {
      const std::string tag = files.tag;
      if (const std::size_t at = line.find(tag); at != std::string::npos) {
        const std::size_t in_group = left_in_groups(root, files, line.substr(at + tag.size()));
        left = std::min(left, in_group - std::min(in_group, pinned));
      }
    }
  }
  return left - std::min(left, kLeftOver);
}

bool node_has_memory(int node, const std::string& root) {
  return number_in(absl::StrCat(root, "/sys/devices/system/node/node", node, "/meminfo"),
                   "MemTotal:") != 0;
}

}  // namespace caulk

// Programs that have a server start a command for them, beyond the reach of what they inherit.
#pragma once

#include <array>
#include <string_view>

#include "tools/boot/say.hpp"

namespace caulk::boot {

struct RemoteLauncher {
  std::string_view name;
  // A real run then reaches the command. A simulation never does, since its shadow stays here.
  bool passes_environment = false;
};

inline constexpr std::array<RemoteLauncher, 15> kRemoteLaunchers = {{
    {"bsub", true},
    {"jsrun", true},
    {"sbatch", true},
    {"srun", true},
    {"docker"},
    {"kubectl"},
    {"nerdctl"},
    {"pdsh"},
    {"podman"},
    {"qsub"},
    {"rsh"},
    {"ssh"},
    {"sudo"},
    {"systemd-run"},
    {"tmux"},
}};

inline const RemoteLauncher* remote_launcher_at(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  for (const RemoteLauncher& each : kRemoteLaunchers) {
    if (each.name == path) return &each;
  }
  return nullptr;
}

// For a real run that is about to start `program`, by its path or by a name to be searched for.
inline void warn_if_out_of_reach(const char* program) {
  const RemoteLauncher* const launcher = remote_launcher_at(program);
  if (launcher == nullptr || launcher->passes_environment) return;
  // A caller that searches PATH by itself tries many paths, of which one exists.
  if (launcher->name != program && access(program, X_OK) != 0) return;
  say("what ", launcher->name, " starts is not under Caulk, unless caulk run is in its command");
}

}  // namespace caulk::boot

// libcaulk_boot.so, which `caulk run` preloads into every process below it, so that none leaves
// Caulk by accident: not by a new PYTHONPATH or LD_PRELOAD, an empty environment, or `python -I`.
#include <dlfcn.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdlib>

#include "tools/boot/environment.hpp"
#include "tools/boot/python.hpp"
#include "tools/boot/remote_launchers.hpp"
#include "tools/boot/say.hpp"
#include "tools/boot/variables.hpp"

namespace caulk::boot {
namespace {

constexpr int kUnguarded = 2;

template <typename Function>
Function* next_definition(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

struct Process {
  decltype(::execve)* execve = next_definition<decltype(::execve)>("execve");
  decltype(::execvpe)* execvpe = next_definition<decltype(::execvpe)>("execvpe");
  decltype(::posix_spawn)* spawn = next_definition<decltype(::posix_spawn)>("posix_spawn");
  decltype(::posix_spawnp)* spawnp = next_definition<decltype(::posix_spawnp)>("posix_spawnp");
  bool is_simulated = std::getenv("CAULK_SIMULATION") != nullptr;

  Process() { remember_variables(); }

  // Another library's constructor may start a program before this one's has run.
  static const Process& get() {
    static const Process process;
    return process;
  }
};

template <typename Start>
int start_program(const char* program, Environment given, Start start) {
  // A simulation's supervisor refuses those programs outright.
  if (!Process::get().is_simulated) warn_if_out_of_reach(program);
  return with_restored(given, start);
}

[[gnu::constructor]] void start_process() {
  if (std::getenv(kShadowVariable) != nullptr && access(kShadowProbe, F_OK) != 0) {
    say("stopped: a launcher started this part of a simulation where it could change real files. "
        "Put caulk run --simulate inside that launcher's command");
    _exit(kUnguarded);
  }
  Process::get();
  reach_python();
}

}  // namespace
}  // namespace caulk::boot

using caulk::boot::Environment;
using caulk::boot::Process;
using caulk::boot::start_program;

#define CAULK_INTERPOSED extern "C" [[gnu::visibility("default")]]

CAULK_INTERPOSED int execve(const char* path, char* const* arguments, Environment given) noexcept {
  return start_program(path, given, [&](Environment restored) {
    return Process::get().execve(path, arguments, restored);
  });
}

CAULK_INTERPOSED int execvpe(const char* name, char* const* arguments, Environment given) noexcept {
  return start_program(name, given, [&](Environment restored) {
    return Process::get().execvpe(name, arguments, restored);
  });
}

CAULK_INTERPOSED int execv(const char* path, char* const* arguments) noexcept {
  return execve(path, arguments, environ);
}

CAULK_INTERPOSED int execvp(const char* name, char* const* arguments) noexcept {
  return execvpe(name, arguments, environ);
}

CAULK_INTERPOSED int posix_spawn(pid_t* child, const char* path,
                                 const posix_spawn_file_actions_t* actions,
                                 const posix_spawnattr_t* attributes, char* const* arguments,
                                 Environment given) {
  return start_program(path, given, [&](Environment restored) {
    return Process::get().spawn(child, path, actions, attributes, arguments, restored);
  });
}

CAULK_INTERPOSED int posix_spawnp(pid_t* child, const char* name,
                                  const posix_spawn_file_actions_t* actions,
                                  const posix_spawnattr_t* attributes, char* const* arguments,
                                  Environment given) {
  return start_program(name, given, [&](Environment restored) {
    return Process::get().spawnp(child, name, actions, attributes, arguments, restored);
  });
}

// libcaulk_boot.so, which `caulk run` preloads into every process below it, so that none leaves
// Caulk by accident: not by a new PYTHONPATH or LD_PRELOAD, an empty environment, or `python -I`.
#include <dlfcn.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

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

using OpenPipe = std::FILE*(const char*, const char*);

// The C library's own functions, and what this process was started with.
struct Interposer {
  decltype(::execve)* execve = next_definition<decltype(::execve)>("execve");
  decltype(::execvpe)* execvpe = next_definition<decltype(::execvpe)>("execvpe");
  decltype(::posix_spawn)* spawn = next_definition<decltype(::posix_spawn)>("posix_spawn");
  decltype(::posix_spawnp)* spawnp = next_definition<decltype(::posix_spawnp)>("posix_spawnp");
  decltype(::system)* system = next_definition<decltype(::system)>("system");
  OpenPipe* popen = next_definition<OpenPipe>("popen");
  bool is_simulated = std::getenv("CAULK_SIMULATION") != nullptr;

  Interposer() { remember_variables(); }

  // Another library's constructor may start a program before this one's has run.
  static const Interposer& get() {
    static const Interposer interposer;
    return interposer;
  }
};

template <typename Start>
int start_program(const char* program, Environment given, Start start) {
  // A simulation's supervisor refuses a remote launcher outright.
  if (!Interposer::get().is_simulated) warn_if_out_of_reach(program);
  return with_restored(given, start);
}

// For `execl` and its like. `start` is given the arguments, and `rest` is left just after them.
template <typename Start>
int with_listed_arguments(const char* first, std::va_list& rest, Start start) {
  std::va_list counted;
  va_copy(counted, rest);
  std::size_t count = 1;
  for (const char* each = first; each != nullptr; each = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto* const arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t index = 1; index < count; ++index) arguments[index] = va_arg(rest, char*);
  return start(arguments);
}

// A script's `PYTHONPATH=$PYTHONPATH:src` or `${PYTHONPATH:-.}` must give what it gives without
// Caulk, where an empty entry stands for the working folder.
bool expands_variables() {
  const std::string_view name = program_invocation_short_name;
  return name.ends_with("sh") || name.ends_with("make");
}

[[gnu::constructor]] void start_process() {
  if (std::getenv(kShadowVariable) != nullptr && access(kShadowProbe, F_OK) != 0) {
    say("stopped: a launcher started this part of a simulation where it could change real files. "
        "Put caulk run --simulate inside that launcher's command");
    _exit(kUnguarded);
  }
  Interposer::get();
  if (expands_variables()) hide_python_path();
  reach_python();
}

}  // namespace
}  // namespace caulk::boot

using caulk::boot::Environment;
using caulk::boot::Interposer;
using caulk::boot::start_program;
using caulk::boot::with_listed_arguments;

#define CAULK_INTERPOSED extern "C" [[gnu::visibility("default")]]

CAULK_INTERPOSED int execve(const char* path, char* const* arguments, Environment given) noexcept {
  return start_program(path, given, [&](Environment restored) {
    return Interposer::get().execve(path, arguments, restored);
  });
}

CAULK_INTERPOSED int execvpe(const char* name, char* const* arguments, Environment given) noexcept {
  return start_program(name, given, [&](Environment restored) {
    return Interposer::get().execvpe(name, arguments, restored);
  });
}

CAULK_INTERPOSED int execv(const char* path, char* const* arguments) noexcept {
  return execve(path, arguments, environ);
}

CAULK_INTERPOSED int execvp(const char* name, char* const* arguments) noexcept {
  return execvpe(name, arguments, environ);
}

CAULK_INTERPOSED int execl(const char* path, const char* first, ...) noexcept {
  std::va_list rest;
  va_start(rest, first);
  const int result =
      with_listed_arguments(first, rest, [&](char** all) { return execv(path, all); });
  va_end(rest);
  return result;
}

CAULK_INTERPOSED int execlp(const char* name, const char* first, ...) noexcept {
  std::va_list rest;
  va_start(rest, first);
  const int result =
      with_listed_arguments(first, rest, [&](char** all) { return execvp(name, all); });
  va_end(rest);
  return result;
}

CAULK_INTERPOSED int execle(const char* path, const char* first, ...) noexcept {
  std::va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(
      first, rest, [&](char** all) { return execve(path, all, va_arg(rest, Environment)); });
  va_end(rest);
  return result;
}

CAULK_INTERPOSED int system(const char* command) {
  const Interposer& interposer = Interposer::get();
  caulk::boot::restore_own_environment();
  return interposer.system(command);
}

CAULK_INTERPOSED std::FILE* popen(const char* command, const char* mode) {
  const Interposer& interposer = Interposer::get();
  caulk::boot::restore_own_environment();
  return interposer.popen(command, mode);
}

// A program that was built with AddressSanitizer would refuse to start behind any preloaded
// library. NOLINTNEXTLINE(readability-identifier-naming): the sanitizer's name.
CAULK_INTERPOSED const char* __asan_default_options() { return "verify_asan_link_order=0"; }

CAULK_INTERPOSED int posix_spawn(pid_t* child, const char* path,
                                 const posix_spawn_file_actions_t* actions,
                                 const posix_spawnattr_t* attributes, char* const* arguments,
                                 Environment given) {
  return start_program(path, given, [&](Environment restored) {
    return Interposer::get().spawn(child, path, actions, attributes, arguments, restored);
  });
}

CAULK_INTERPOSED int posix_spawnp(pid_t* child, const char* name,
                                  const posix_spawn_file_actions_t* actions,
                                  const posix_spawnattr_t* attributes, char* const* arguments,
                                  Environment given) {
  return start_program(name, given, [&](Environment restored) {
    return Interposer::get().spawnp(child, name, actions, attributes, arguments, restored);
  });
}

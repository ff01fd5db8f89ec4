#include "tools/simulated_gpu/shadow/supervisor.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <string>
#include <utility>

#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

// How PTRACE_O_TRACESYSGOOD marks the stop at the end of a call.
constexpr int kEndOfCall = SIGTRAP | 0x80;

void resume(pid_t thread, long signal = 0) { ptrace(PTRACE_CONT, thread, nullptr, signal); }

}  // namespace

Supervisor::Supervisor(Shadow& shadow) : shadow_(shadow) {
  for (const Interception& each : interceptions())
    interceptions_[seccomp_syscall_resolve_name(each.name)] = &each;
}

void Supervisor::attach_to(pid_t command) {
  constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                            PTRACE_O_TRACEFORK | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                            PTRACE_O_TRACEVFORK;
  checked(ptrace(PTRACE_SEIZE, command, nullptr, kOptions));
}

void Supervisor::follow(pid_t command) {
  bool has_command_ended = false;
  int status = 0;
  for (pid_t thread = 0; (thread = waitpid(-1, &status, __WALL)) > 0;) {
    if (WIFSTOPPED(status)) {
      try {
        on_stop(thread, status);
      } catch (const CallError&) {
        // The thread's registers are out of reach, as when it is being killed. It must not go on
        // unchecked.
        kill(thread, SIGKILL);
      }
      continue;
    }
    running_.erase(thread);
    // The command does not answer for what fails after it, in the background.
    if (thread == command || (has_command_ended && status != 0))
      shadow_.report.add("ended", std::to_string(thread), std::to_string(status));
    has_command_ended |= thread == command;
  }
}

void Supervisor::on_stop(pid_t thread, int status) {
  const int signal = WSTOPSIG(status), event = status >> 16;
  if (event == PTRACE_EVENT_SECCOMP) return on_call(thread);
  if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
    // The thread has been suspended, as by Ctrl-Z, and stays so until it gets SIGCONT.
    ptrace(PTRACE_LISTEN, thread, nullptr, nullptr);
    return;
  }
  if (event == PTRACE_EVENT_EXEC) {
    // A thread that starts a new program takes over the id of its process.
    unsigned long earlier_id = 0;
    ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &earlier_id);
    running_.erase(static_cast<pid_t>(earlier_id));
    running_.erase(thread);
    const std::string errors = link_target(link_to_descriptor(thread, STDERR_FILENO)).value_or("");
    if (shadow_.tree.is_in_store(errors) && logs_.insert(errors).second)
      shadow_.report.add("log", errors);
  }
  if (signal == kEndOfCall) {
    if (auto call = running_.extract(thread)) call.mapped().finish();
  }
  resume(thread, event == 0 && signal != kEndOfCall ? signal : 0);
}

void Supervisor::on_call(pid_t thread) {
  Call call(thread);
  try {
    // Another call can stop here only under a filter of the program's own, which has no tracer.
    const auto interception = interceptions_.find(call.number());
    if (interception == interceptions_.end()) throw CallError{ENOSYS};
    interception->second->handle(FileCall(shadow_, call));
  } catch (const CallError& failure) {
    if (failure.code == ENOSPC || failure.code == EDQUOT) shadow_.report.add("no_room", "");
    call.answer(-failure.code);
  }
  if (!call.start()) return resume(thread);
  running_.insert_or_assign(thread, std::move(call));
  ptrace(PTRACE_SYSCALL, thread, nullptr, nullptr);
}

}  // namespace caulk::shadow

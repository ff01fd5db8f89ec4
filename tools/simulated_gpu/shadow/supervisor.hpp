// Follows a command and every process below it, until the last has ended.
#pragma once

#include <sys/types.h>

#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tools/simulated_gpu/shadow/file_calls.hpp"
#include "tools/simulated_gpu/shadow/system_calls.hpp"

namespace caulk::shadow {

class Supervisor {
 public:
  explicit Supervisor(Shadow& shadow);

  // From now on the kernel kills the command and all that it starts, should this process die.
  static void attach_to(pid_t command);
  void follow(pid_t command);

 private:
  void on_stop(pid_t thread, int status);
  void on_call(pid_t thread);

  Shadow& shadow_;
  absl::flat_hash_map<long, const Interception*> interceptions_;
  // By thread, the calls that are running in a changed form.
  std::map<pid_t, Call> running_;
  // The files in the store that a program has had as its standard error.
  absl::flat_hash_set<std::string> logs_;
};

}  // namespace caulk::shadow

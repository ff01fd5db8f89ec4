// Starts programs that lie in the shadow, and refuses those that would leave it.
#include <sys/syscall.h>

#include <array>
#include <fstream>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "tools/boot/remote_launchers.hpp"
#include "tools/simulated_gpu/shadow/file_calls.hpp"
#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

// The interpreter that a script's first line names, and its one argument if it has any.
std::vector<std::string> interpreter_of(const std::string& file) {
  // Linux reads no more of a script's first line.
  std::array<char, 256> start{};
  std::ifstream(file).getline(start.data(), start.size());
  if (start[0] != '#' || start[1] != '!') return {};
  std::vector<std::string> words =
      absl::StrSplit(absl::StripAsciiWhitespace(start.data() + 2),
                     absl::MaxSplits(absl::ByAnyChar(" \t"), 1), absl::SkipEmpty());
  for (std::string& word : words) absl::StripAsciiWhitespace(&word);
  return words;
}

std::vector<Word> pointers_at(const Memory& memory, Word address) {
  std::vector<Word> pointers;
  for (; address != 0 && memory.read<Word>(address) != 0; address += sizeof(Word))
    pointers.push_back(memory.read<Word>(address));
  return pointers;
}

// Libraries run a program with `--version` to learn what is installed.
bool asks_for_version(const Memory& memory, Word list) {
  const std::vector<Word> arguments = pointers_at(memory, list);
  const std::string only = arguments.size() == 2 ? memory.read_path(arguments[1]) : "";
  return only == "--version" || only == "-V";
}

}  // namespace

void FileCall::execute(PathArgument path) {
  const Lookup program = find(path);
  if (!program.place.exists()) throw CallError{ENOENT};
  const std::string name = call_.memory().read_path(call_.argument(path.path));
  const boot::RemoteLauncher* const launcher = boot::remote_launcher_at(name);
  if (launcher != nullptr && !asks_for_version(call_.memory(), call_.argument(path.path + 1))) {
    shadow_.report.add("refused", launcher->name);
    throw CallError{EPERM};
  }
  if (name.empty()) return;
  redirect(path, program, program.place.backing);
  if (!S_ISREG(program.place.type) || access(program.place.backing.c_str(), X_OK) != 0) return;

  // The kernel would look for the interpreter among the real files, and would tell it the name of
  // the script's backing, from which `dirname "$0"` leads nowhere.
  const std::vector<std::string> words = interpreter_of(program.place.backing);
  if (words.empty()) return;
  const Lookup interpreter =
      look_up(tree_, call_.thread(), AT_FDCWD, words.front(), LastLink::kFollowed);
  if (!program.needs_redirect && !interpreter.needs_redirect) return;

  std::vector<Word> arguments = pointers_at(call_.memory(), call_.argument(path.path + 1));
  arguments.resize(std::max<std::size_t>(arguments.size(), 1));
  arguments.front() = call_.argument(path.path);
  for (auto word = words.rbegin(); word != words.rend(); ++word)
    arguments.insert(arguments.begin(), call_.push_text(*word));
  arguments.push_back(0);
  const Word list = call_.push(
      {reinterpret_cast<const char*>(arguments.data()), arguments.size() * sizeof(Word)});
  call_.replace_with(SYS_execve, {call_.push_text(interpreter.place.backing), list,
                                  call_.argument(path.path + 2)});
}

}  // namespace caulk::shadow

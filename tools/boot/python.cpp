#include "tools/boot/python.hpp"

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tools/boot/environment.hpp"
#include "tools/boot/variables.hpp"

// Weak, so that they are null in any program but Python.
// NOLINTBEGIN(readability-identifier-naming): Python's names.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] int PySys_AddAuditHook(int (*)(const char*, void*, void*),
                                                                 void*);
[[gnu::weak, gnu::visibility("default")]] int PyRun_SimpleStringFlags(const char*, void*);
}
// NOLINTEND(readability-identifier-naming)

namespace caulk::boot {
namespace {

// The inner `exec` keeps the snippet's names out of the program's globals.
constexpr const char* kRunSitecustomize = R"(exec('''
import os
path = os.environ["CAULK_FIRST_IN_PYTHONPATH"].split(":")[0] + "/sitecustomize.py"
with open(path, "rb") as file:
    exec(compile(file.read(), path, "exec"), {"__file__": path, "__name__": "caulk.boot"})
''', {}))";

int on_audit_event(const char* event, void* /*arguments*/, void* /*data*/) {
  static bool has_run = false;
  if (has_run || !std::string_view(event).starts_with("cpython.run_")) return 0;
  has_run = true;
  PyRun_SimpleStringFlags(kRunSitecustomize, nullptr);
  return 0;
}

// A script's own option may be taken for -I, -E or -S. That is harmless: Caulk starts only once.
bool may_ignore_python_path() {
  std::FILE* const words = std::fopen("/proc/self/cmdline", "re");
  if (words == nullptr) return true;
  bool is_found = false;
  char* word = nullptr;
  for (std::size_t capacity = 0; !is_found && getdelim(&word, &capacity, '\0', words) > 0;) {
    const std::string_view text(word);
    is_found = text.starts_with('-') && !text.starts_with("--") &&
               text.find_first_of("IES") != std::string_view::npos;
  }
  std::free(word);
  std::fclose(words);
  return is_found;
}

}  // namespace

void reach_python() {
  const char* const first = std::getenv(kPythonPath.first_entries);
  if (PySys_AddAuditHook == nullptr || first == nullptr) return;
  const char* const path = std::getenv(kPythonPath.variable);
  // A hook costs some time at each of Python's audit events, and cannot be taken off again.
  if (path == nullptr || !is_led_by(path, first) || may_ignore_python_path())
    PySys_AddAuditHook(on_audit_event, nullptr);
}

}  // namespace caulk::boot

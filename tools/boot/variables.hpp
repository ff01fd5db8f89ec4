// The variables by which libcaulk_boot.so keeps every process below `caulk run` under Caulk.
// python/caulk/_base/environment.py sets them.
#pragma once

namespace caulk::boot {

// The library's own entry in LD_PRELOAD.
inline constexpr const char* kLibraryVariable = "CAULK_BOOT_LIBRARY";

// A search path, and the variable that holds the entries that must lead it.
struct SearchPath {
  const char* variable;
  const char* first_entries;
};

inline constexpr SearchPath kPythonPath = {"PYTHONPATH", "CAULK_FIRST_IN_PYTHONPATH"};
inline constexpr SearchPath kLibraryPath = {"LD_LIBRARY_PATH", "CAULK_FIRST_IN_LD_LIBRARY_PATH"};
inline constexpr SearchPath kPreloads = {"LD_PRELOAD", "CAULK_FIRST_IN_LD_PRELOAD"};

// A process that has this variable must be in the shadow of the files. Its value is a path that
// `access` finds only there.
inline constexpr const char* kShadowVariable = "CAULK_SHADOW_PROBE";
inline constexpr const char* kShadowProbe = "/proc/caulk-shadow";

}  // namespace caulk::boot

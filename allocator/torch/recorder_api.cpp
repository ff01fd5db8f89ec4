// What python/caulk/_recorder/history.py asks of the flight recorder.
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>

#include "allocator/api/status.hpp"
#include "allocator/recorder/recorder.hpp"

namespace caulk::torch {
namespace {

using recorder::Recorder;
using recorder::Recording;

// The file stays open.
pickle::Writer::Output output_to(int descriptor) {
  return [descriptor](std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) throw Error(ErrorCode::kIo, std::strerror(errno));
      if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  };
}

}  // namespace

extern "C" {

CAULK_API caulk_status caulk_recorder_start(std::size_t most_events, const char* hidden_prefix) {
  return status_of([&] { Recorder::start(most_events, hidden_prefix); });
}

CAULK_API bool caulk_recorder_walks_frames() { return Recorder::get().stacks.walks_frames(); }

CAULK_API void caulk_recorder_stop_stacks() { Recorder::get().stacks.stop(); }

CAULK_API caulk_status caulk_recorder_take(Recording** recording) {
  return status_of([&] { *recording = new Recording(Recorder::get().take_recording()); });
}

CAULK_API void caulk_recorder_drop(Recording* recording) { delete recording; }

// The caller gives `bytes` to `caulk_recorder_free`.
CAULK_API caulk_status caulk_recorder_pickle_state(const Recording* recording, char** bytes,
                                                   std::size_t* size) {
  return status_of([&] {
    std::string state;
    recorder::pickle_state(*recording, [&](std::string_view more) { state += more; });
    *bytes = new char[state.size()];
    *size = state.copy(*bytes, state.size());
  });
}

CAULK_API void caulk_recorder_free(const char* bytes) { delete[] bytes; }

CAULK_API caulk_status caulk_recorder_pickle_events(const Recording* recording, int descriptor,
                                                    int visible_gpus, const char* const* shown) {
  return status_of(
      [&] { recorder::pickle_events(*recording, visible_gpus, shown, output_to(descriptor)); });
}

}  // extern "C"

}  // namespace caulk::torch

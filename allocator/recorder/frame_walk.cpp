#include "allocator/recorder/frame_walk.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>

namespace caulk::recorder {
namespace {

// For 64 bits. Each is tried whatever the version, so a later Python that keeps one is served too.
constexpr auto kKnownLayouts = std::to_array<FrameLayout>({
    // From 3.13.
    {.innermost = 72, .caller = 8, .code = 0, .instruction = 56},
    // 3.12.
    {.innermost = 56, .in_c_frame = 0, .caller = 8, .code = 0, .instruction = 56},
    // 3.11.
    {.innermost = 56, .in_c_frame = 8, .caller = 48, .code = 32, .instruction = 56},
    // 3.10.
    {.innermost = 24, .caller = 24, .code = 32, .instruction = 96, .counts_instructions = true},
});

// Reads through a pipe, since the kernel refuses a bad address where the process would crash.
class CarefulReader {
 public:
  CarefulReader() { is_open_ = pipe2(ends_.data(), O_CLOEXEC | O_NONBLOCK) == 0; }
  CarefulReader(const CarefulReader&) = delete;
  CarefulReader& operator=(const CarefulReader&) = delete;
  ~CarefulReader() {
    if (is_open_) std::ranges::for_each(ends_, close);
  }

  // 0 if it cannot be read.
  std::uintptr_t word_at(std::uintptr_t address) {
    std::uintptr_t word = 0;
    // The system call itself, since a sanitizer's `write` would object to the address.
    const bool is_read = is_open_ && syscall(SYS_write, ends_[1], address, sizeof(word)) > 0 &&
                         read(ends_[0], &word, sizeof(word)) == sizeof(word);
    has_failed_ |= !is_read;
    return is_read ? word : 0;
  }
  bool has_failed() const { return has_failed_; }

 private:
  std::array<int, 2> ends_{};
  bool is_open_ = false;
  bool has_failed_ = false;
};

// Empty if the walk leaves the process's memory, or goes on for over `most` frames.
CallSites walk_carefully(const FrameLayout& layout, PyThreadState* thread, std::size_t most) {
  CarefulReader reader;
  CallSites sites;
  walk_frames(
      layout, thread, [&](std::uintptr_t address) { return reader.word_at(address); },
      [&](CallSite site) { return sites.push_back(site), sites.size() <= most; });
  return reader.has_failed() || sites.size() > most ? CallSites() : sites;
}

}  // namespace

CallSites public_sites(PyThreadState* thread) {
  const Cpython& api = cpython();
  const Reference key = made(api.PyUnicode_InternFromString("f_lasti"));
  CallSites sites;
  for (Reference frame(api.PyThreadState_GetFrame(thread)); frame != nullptr;
       frame.reset(api.PyFrame_GetBack(frame.get()))) {
    const Reference offset = made(api.PyObject_GetAttr(frame.get(), key.get()));
    // The frame keeps its code alive.
    const Reference code(api.PyFrame_GetCode(frame.get()));
    sites.push_back({code.get(), api.PyLong_AsLong(offset.get())});
  }
  return sites;
}

std::optional<CallSites> hidden_sites(std::span<const CallSite> walked,
                                      std::span<const CallSite> shown) {
  CallSites hidden;
  for (const CallSite& site : walked) {
    if (!shown.empty() && site == shown.front()) {
      shown = shown.subspan(1);
    } else {
      hidden.push_back(site);
    }
  }
  return shown.empty() ? std::optional(hidden) : std::nullopt;
}

std::optional<FrameLayout> find_frame_layout(PyThreadState* thread) {
  // Each frame that is shown may have two hidden beside it: one entered from C, and an __init__'s.
  constexpr std::size_t kWalkedPerShown = 3;
  const CallSites shown = public_sites(thread);
  // One offset would fit any layout, since `bytecode` is measured from it.
  if (std::ranges::adjacent_find(shown, std::not_equal_to(), &CallSite::offset) == shown.end())
    return std::nullopt;
  const std::size_t most = kWalkedPerShown * shown.size();
  for (FrameLayout layout : kKnownLayouts) {
    const CallSites unmeasured = walk_carefully(layout, thread, most);
    if (unmeasured.empty()) continue;
    layout.bytecode = unmeasured.front().offset - shown.front().offset;
    if (hidden_sites(walk_carefully(layout, thread, most), shown)) return layout;
  }
  return std::nullopt;
}

}  // namespace caulk::recorder

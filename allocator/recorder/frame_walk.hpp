// Two ways to list the calling thread's Python frames, innermost first.
//
// The public API needs Python's lock, and makes an object for each frame. The interpreter's own
// frames can be read with no lock, since they cannot change while their thread is inside an
// operator. Their layout is private, so it is trusted only once it has agreed with the public API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "allocator/recorder/cpython.hpp"

namespace caulk::recorder {

// Where a frame is.
struct CallSite {
  PyObject* code = nullptr;
  // Of the instruction, in bytes, as `frame.f_lasti` gives it.
  std::intptr_t offset = 0;

  bool operator==(const CallSite&) const = default;
};
using CallSites = std::vector<CallSite>;

// Offsets in bytes, in CPython's private structures.
struct FrameLayout {
  // In the thread's state: its innermost frame, or else a C frame that has it.
  std::size_t innermost = 0;
  std::optional<std::size_t> in_c_frame{};
  // In a frame.
  std::size_t caller = 0;
  std::size_t code = 0;
  std::size_t instruction = 0;
  // The instruction is counted by an int, and is not a pointer into the code object.
  bool counts_instructions = false;
  // In a code object: its first instruction. It is measured at start-up.
  std::intptr_t bytecode = 0;
};

// `read` gives the word at an address, and `visit` takes each site and says whether to go on.
template <typename Read, typename Visit>
void walk_frames(const FrameLayout layout, PyThreadState* thread, Read read, Visit visit) {
  // From 3.14 the low bits of a pointer to code say who owns the reference.
  constexpr std::uintptr_t kTags = 3;
  constexpr std::intptr_t kBytesPerInstruction = 2;
  std::uintptr_t frame = read(reinterpret_cast<std::uintptr_t>(thread) + layout.innermost);
  if (layout.in_c_frame && frame != 0) frame = read(frame + *layout.in_c_frame);
  for (; frame != 0; frame = read(frame + layout.caller)) {
    const std::uintptr_t code = read(frame + layout.code) & ~kTags;
    const std::uintptr_t instruction = read(frame + layout.instruction);
    const std::intptr_t offset =
        layout.counts_instructions
            ? kBytesPerInstruction * static_cast<std::int32_t>(instruction)
            : static_cast<std::intptr_t>(instruction - code -
                                         static_cast<std::uintptr_t>(layout.bytecode));
    if (!visit(CallSite{reinterpret_cast<PyObject*>(code), offset})) return;
  }
}

// With no lock. They include frames that the interpreter makes for itself, and the public API
// hides.
template <typename Visit>
void walk_frames(const FrameLayout& layout, PyThreadState* thread, Visit visit) {
  const auto read = [](std::uintptr_t address) {
    std::uintptr_t word = 0;
    std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof(word));
    return word;
  };
  walk_frames(layout, thread, read, [&](CallSite site) { return visit(site), true; });
}

// It needs Python's lock.
CallSites public_sites(PyThreadState* thread);

// Those of a walk's sites that the public API hides. Unset if the two disagree in any other way.
std::optional<CallSites> hidden_sites(std::span<const CallSite> walked,
                                      std::span<const CallSite> shown);

// The known layout that agrees with the public API on the calling thread, if any does. A wrong one
// does no harm. It needs Python's lock.
std::optional<FrameLayout> find_frame_layout(PyThreadState* thread);

}  // namespace caulk::recorder

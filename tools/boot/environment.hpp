// Gives a new program Caulk's variables back, whatever its parent has done to them.
#pragma once

#include <alloca.h>

#include <cstddef>
#include <string_view>

namespace caulk::boot {

using Environment = char* const*;

// Notes Caulk's variables as this process received them.
void remember_variables();

// Takes Caulk's entries off this process's PYTHONPATH. They come back for each program it starts.
void hide_python_path();
// For the calls that start a program with this process's own variables, and not through `execve`.
void restore_own_environment();

// Whether a search path begins with these entries.
bool is_led_by(std::string_view path, std::string_view entries);

std::size_t room_to_restore(Environment given);
Environment restore(Environment given, void* room);

// It uses no heap, since a child of `vfork` shares its parent's.
template <typename Start>
int with_restored(Environment given, Start start) {
  void* const room = alloca(room_to_restore(given));
  return start(restore(given, room));
}

}  // namespace caulk::boot

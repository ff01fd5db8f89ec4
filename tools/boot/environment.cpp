#include "tools/boot/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <span>

#include "tools/boot/variables.hpp"

namespace caulk::boot {
namespace {

constexpr std::array kSearchPaths = {kPythonPath, kLibraryPath, kPreloads};
// Each search path may be written anew, and LD_PRELOAD twice.
constexpr std::size_t kMostRewrites = kSearchPaths.size() + 1;
// For a search path's name and its separators.
constexpr std::size_t kRoomForName = 32;

using Entries = std::span<char* const>;

// Copies, since a program that sets its title overwrites the originals.
Entries remembered;

Entries entries_of(Environment environment) {
  std::size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  return {environment, count};
}

std::string_view name_in(const char* entry) { return {entry, std::strcspn(entry, "=")}; }

std::string_view value_in(Entries entries, std::string_view name) {
  for (const char* const entry : entries) {
    if (name_in(entry) == name && entry[name.size()] == '=') return entry + name.size() + 1;
  }
  return {};
}

class Rewrite {
 public:
  Rewrite(Entries given, void* room)
      : entries_(static_cast<char**>(room)),
        count_(given.size()),
        text_(reinterpret_cast<char*>(entries_ + slots_for(given))) {
    std::ranges::copy(given, entries_);
  }

  static std::size_t slots_for(Entries given) {
    return given.size() + remembered.size() + kSearchPaths.size() + 1;
  }

  std::string_view value_of(std::string_view name) const {
    return value_in({entries_, count_}, name);
  }

  void set(char* entry) {
    const auto has_its_name = [&](const char* each) { return name_in(each) == name_in(entry); };
    count_ = static_cast<std::size_t>(std::remove_if(entries_, entries_ + count_, has_its_name) -
                                      entries_);
    entries_[count_++] = entry;
  }

  void set_search_path(std::string_view name, std::string_view first, std::string_view rest) {
    char* const entry = text_;
    const std::string_view separator = first.empty() || rest.empty() ? "" : ":";
    for (const std::string_view part : {name, std::string_view("="), first, separator, rest})
      text_ = std::ranges::copy(part, text_).out;
    *text_++ = '\0';
    set(entry);
  }

  Environment finish() {
    entries_[count_] = nullptr;
    return entries_;
  }

 private:
  char** entries_;
  std::size_t count_;
  char* text_;
};

}  // namespace

void remember_variables() {
  const Entries all = entries_of(environ);
  auto* const copies = static_cast<char**>(std::calloc(all.size() + 1, sizeof(char*)));
  if (copies == nullptr) return;
  char** next = copies;
  for (const char* const entry : all) {
    if (std::string_view(entry).starts_with("CAULK_")) *next++ = strdup(entry);
  }
  remembered = entries_of(copies);
}

bool is_led_by(std::string_view path, std::string_view entries) {
  return path.starts_with(entries) &&
         (path.size() == entries.size() || path[entries.size()] == ':');
}

// It edits the list in place. Bash has its own `setenv`, which does not work this early.
void hide_python_path() {
  const Entries entries = entries_of(environ);
  const std::string_view first = value_in(entries, kPythonPath.first_entries);
  const std::string_view path = value_in(entries, kPythonPath.variable);
  if (first.empty() || !is_led_by(path, first)) return;
  char** const end = environ + entries.size();
  if (path == first) {
    const auto is_python_path = [](const char* each) {
      return name_in(each) == kPythonPath.variable;
    };
    *std::remove_if(environ, end, is_python_path) = nullptr;
  } else {
    const char* const rest = path.data() + first.size() + 1;
    std::memmove(const_cast<char*>(path.data()), rest, std::strlen(rest) + 1);
  }
}

// While the library is still preloaded, the shell of `system` or `popen` restores the rest.
void restore_own_environment() {
  const std::string_view library = value_in(entries_of(environ), kLibraryVariable);
  const std::string_view preloads = value_in(entries_of(environ), kPreloads.variable);
  if (!library.empty() && preloads.find(library) != std::string_view::npos) return;
  with_restored(environ, [](Environment restored) {
    for (const char* const entry : entries_of(restored)) {
      const std::string_view name = name_in(entry);
      const bool is_new = entry[name.size()] == '=' &&
                          value_in(entries_of(environ), name) != entry + name.size() + 1;
      if (char* const copy = is_new ? strdup(entry) : nullptr) putenv(copy);
    }
    return 0;
  });
}

std::size_t room_to_restore(Environment given) {
  const Entries entries = entries_of(given);
  std::size_t text = kMostRewrites * kRoomForName;
  for (const Entries source : {entries, remembered}) {
    text += value_in(source, kLibraryVariable).size();
    for (const SearchPath& path : kSearchPaths)
      text += 2 * (value_in(source, path.variable).size() +
                   value_in(source, path.first_entries).size());
  }
  return Rewrite::slots_for(entries) * sizeof(char*) + text;
}

Environment restore(Environment given, void* room) {
  Rewrite environment(entries_of(given), room);
  // A script may unset one of Caulk's options on purpose. They come back only if all were dropped.
  if (environment.value_of(kLibraryVariable).empty()) {
    for (char* const entry : remembered) {
      if (environment.value_of(name_in(entry)).empty()) environment.set(entry);
    }
  }
  for (const SearchPath& path : kSearchPaths) {
    const std::string_view first = environment.value_of(path.first_entries);
    const std::string_view now = environment.value_of(path.variable);
    if (!first.empty() && !is_led_by(now, first))
      environment.set_search_path(path.variable, first, now);
  }
  // It goes last, since a sanitizer's library insists on being first.
  const std::string_view library = environment.value_of(kLibraryVariable);
  const std::string_view preloads = environment.value_of(kPreloads.variable);
  if (preloads.find(library) == std::string_view::npos)
    environment.set_search_path(kPreloads.variable, preloads, library);
  return environment.finish();
}

}  // namespace caulk::boot

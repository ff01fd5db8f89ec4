// Where in the program something happened, in as few lines as a reader needs.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tools/diagnose/history/evidence/run.hpp"

namespace caulk::diagnose {

struct Line {
  // Without its folder.
  std::string_view file{};
  // Empty outside any function.
  std::string_view function{};
  std::uint32_t number = 0;

  auto operator<=>(const Line&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

// A place's texts point into the trace.
struct Place {
  enum class Kind : std::uint8_t {
    kNoStack,
    kBeforeTheRecording,
    kBackwardPass,
    // A thread with none of the user's lines on it.
    kLibrary,
    kUsersLine,
  };

  Kind kind = Kind::kNoStack;
  // For `kUsersLine`.
  Line line{};
  // For `kUsersLine`: the line that called the outermost module, or else the next line out.
  std::optional<Line> called_from{};
  // For `kLibrary`.
  Maker maker{};
  // The metadata that the program gave to all its requests there.
  std::string_view label{};

  auto operator<=>(const Place&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

Place place_of(const trace::Frame& frame);
Place place_of(const Run& run, trace::StackId stack);
Place place_of(const Run& run, const Allocation& block);
// The line that called the outermost module, if there is one.
Place place_of_call(const Run& run, trace::StackId stack);

}  // namespace caulk::diagnose

// The verdict and the advice for each failure that has a wording of its own.
#pragma once

#include <string_view>

#include "tools/diagnose/moment/cause.hpp"
#include "tools/diagnose/moment/frameworks.hpp"
#include "tools/logs/notice.hpp"

namespace caulk::diagnose {

inline constexpr std::string_view kLessOfTheHost =
    "Use fewer loader workers, or read the data in pieces. If it was loading a model, remember "
    "that every rank loads a copy of its own: load it in half precision, or one rank at a time.";

struct NoticeRow {
  logs::Notice notice = logs::Notice::kNone;
  Cause verdict = Cause::kUnknown;
  std::string_view headline{};
  std::string_view advice{};
  std::string_view more_advice{};
  // The column in which a framework may have advice to replace `advice`.
  std::string_view FrameworkRow::*framework_advice = nullptr;
};

const NoticeRow& row_of(logs::Notice notice);

}  // namespace caulk::diagnose

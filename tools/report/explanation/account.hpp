// An explanation in words, which both views lay out.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tools/report/explanation/vocabulary.hpp"

namespace caulk::report::explanation {

// Each is the character that its bar is drawn with.
enum class Ink : char { kTensors = '#', kOutside = '=', kOther = '.' };

// A part of the card's memory.
struct Bar {
  std::string label;
  std::size_t bytes = 0;
  Ink ink = Ink::kOther;
  std::string remark{};
};

// The lists hold paragraphs, in which a line that starts with spaces is shown as it is.
struct Account {
  std::string headline{};
  std::vector<Bar> bars{};
  std::vector<std::string> evidence{};
  std::vector<std::string> advice{};
  // What the message cannot show, and how to find out.
  std::vector<std::string> limits{};
};

Account account_of(const Explanation& explanation);

}  // namespace caulk::report::explanation

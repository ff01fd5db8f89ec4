// What Caulk says of one finding, whether it comes from a message or from a recording.
#pragma once

#include <string>
#include <vector>

#include "tools/report/text_layout.hpp"

namespace caulk::report {

// The lists of strings hold paragraphs, in which a line that starts with spaces is shown as it is.
struct Answer {
  std::string headline;
  std::vector<Fact> facts;
  std::vector<std::string> evidence;
  // The surest comes first.
  std::vector<std::string> advice;
  // What the source cannot show, and how to find out.
  std::vector<std::string> limits;
};

// The text that follows the headline.
inline std::string body_of(const Answer& answer) {
  return sections({fact_lines(answer.facts), paragraphs(answer.evidence),
                   answer.advice.empty() ? "" : "What to do\n" + numbered(answer.advice),
                   paragraphs(answer.limits)});
}

}  // namespace caulk::report

// A finding in English, for every view.
#pragma once

#include <string>
#include <vector>

#include "tools/diagnose/diagnosis.hpp"
#include "tools/report/prose.hpp"

namespace caulk::report {

struct Words {
  // It follows the name of the GPU, as in "has a LEAK".
  std::string headline;
  std::vector<Fact> facts;
  // Paragraphs. A line that starts with spaces is shown as it is.
  std::vector<std::string> evidence;
  std::vector<std::string> advice;
};

Words words_for(const diagnose::Finding& finding, const diagnose::DeviceDiagnosis& device);

}  // namespace caulk::report

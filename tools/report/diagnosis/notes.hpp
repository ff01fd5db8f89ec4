// What is said of a device beside its findings.
#pragma once

#include <string>
#include <vector>

#include "tools/diagnose/history/diagnosis.hpp"

namespace caulk::report {

// Paragraphs on what the recording lacks, and what that does to the answer.
std::vector<std::string> caveats_of(const diagnose::DeviceDiagnosis& device);
// Paragraphs on what costs time, and not memory.
std::vector<std::string> tips_for(const diagnose::DeviceDiagnosis& device);
// Such as "fails, as your run did". The trial is one of the device's.
std::string remark_on(const diagnose::PolicyTrial& trial, const diagnose::DeviceDiagnosis& device);

}  // namespace caulk::report

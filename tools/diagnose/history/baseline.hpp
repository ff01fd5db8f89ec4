// What changed since an earlier run.
#pragma once

#include "tools/diagnose/history/diagnosis.hpp"

namespace caulk::diagnose {

// Sets the leading device beside its counterpart in `before`.
Comparison compare(const Diagnosis& before, const Diagnosis& after);

}  // namespace caulk::diagnose

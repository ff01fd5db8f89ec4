#pragma once

#include "tools/trace/trace.hpp"

namespace caulk::trace {

// Takes whatever may be private out of names, source and annotations, whoever wrote the file.
// Every event and every holder stays.
void redact(Trace& trace);

}  // namespace caulk::trace

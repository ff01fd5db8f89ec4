// The steps by which `explain_log` judges its messages.
#pragma once

#include <span>

#include "tools/diagnose/moment/messages/explanation.hpp"

namespace caulk::diagnose {

// Sets the shortage, the verdict and the finding of an error or a warning.
void judge_message(Explanation& explanation);
// Sets the verdict and the finding of a table of memory_summary() or nvidia-smi.
void judge_table(Explanation& explanation);
// Sets `oddity`. Each rank is judged by its first failure.
void mark_odd_ranks(std::span<Explanation> failures);

}  // namespace caulk::diagnose

// Tests allocator settings by replay, so that none is recommended on faith.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/diagnose/need_estimate.hpp"
#include "tools/diagnose/platform.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

// The recorded policy, then those that could be used on this platform, PyTorch's own first.
// `need` is for a run that failed.
std::vector<Trial> run_trials(const Run& run, const Platform& platform,
                              const std::optional<NeedEstimate>& need, trace::Meter& meter);

// Paragraphs on what the trials of a failed run come to.
std::vector<std::string> advise_on_settings(const Run& run, const std::vector<Trial>& trials,
                                            const Platform& platform);

}  // namespace caulk::diagnose

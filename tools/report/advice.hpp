// The advice that a message and a recording both lead to.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/diagnose/moment/findings.hpp"
#include "tools/diagnose/moment/moment.hpp"

namespace caulk::report {

inline constexpr std::string_view kNoSettingHelps =
    "Allocator settings and empty_cache() will not help.";
inline constexpr std::string_view kRetriesAreSlow =
    "each retry empties the cache, which is slow. The card is close to full.";

// `place` is where the oversized request was made.
std::string how_to_check_shapes(std::string_view place);
std::string how_to_lift(const diagnose::Cap& cap);
// `monitor` is the program that lists a GPU's processes.
std::string how_to_find_owner(const diagnose::HeldOutside& outside,
                              std::string_view monitor = "nvidia-smi");

// The name of what sets the size of the batch, in that framework and phase.
std::string_view batch_setting(const diagnose::Moment& moment);
// How to need less, where nothing shows what takes the memory.
std::string general_remedy(const diagnose::Moment& moment);
// Empty if the phase calls for nothing of its own.
std::string_view advice_on_phase(const diagnose::Moment& moment);

// The policy is named as for `--policy`.
std::string how_to_use(const diagnose::Platform& platform, const std::string& policy);
// How to get a snapshot with history and stacks.
std::string how_to_record(const diagnose::Platform& platform);
std::string advice_on_host_memory(const diagnose::Platform& platform);
// Why a driver may refuse memory that it reports as free.
std::vector<std::string> causes_outside_the_card(const diagnose::Platform& platform);

}  // namespace caulk::report

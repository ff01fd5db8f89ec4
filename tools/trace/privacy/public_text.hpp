// Which of a job's strings and numbers may be shown. docs/holders.md states the rule, and
// python/caulk/_privacy applies the same one inside the job.
#pragma once

#include <string>
#include <string_view>

namespace caulk::trace {

inline constexpr std::string_view kPlaceholder = "…";

// An integer is given by its digits.
bool is_public_key(std::string_view key);
// For a string literal that is not a key.
bool is_public_string(std::string_view text);
// For a numeric literal that is not a key.
bool is_public_number(std::string_view literal);

// The annotation with placeholders for its numbers, or nothing if a word of it is not listed.
std::string public_annotation(std::string_view text);

}  // namespace caulk::trace

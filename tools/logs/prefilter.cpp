#include "tools/logs/prefilter.hpp"

#include <algorithm>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "tools/logs/compact.hpp"
#include "tools/logs/grammar.hpp"
#include "tools/logs/limits.hpp"
#include "tools/trace/io/lines.hpp"

namespace caulk::logs {
namespace {

// Besides the openings, text is kept for the tables, a named snapshot, and a message that has lost
// its opening.
constexpr std::string_view kOtherKeywords =
    R"(CUDA OOMs|Non-releasable|NVIDIA-SMI \d|PID Type|caulk diagnose|Tried to allocate)"
    "|total capac|(?:allocated|reserved|in total) by PyTorch";

std::string openings(bool of_warnings) {
  std::vector<std::string> patterns;
  for (const Rule& rule : rules()) {
    const Form* const form = std::get_if<Form>(&rule.meaning);
    if (rule.opens_a_message() && of_warnings == (form != nullptr && *form == Form::kRetry))
      patterns.emplace_back(rule.pattern);
  }
  return absl::StrJoin(patterns, "|");
}

// A log may have warnings all through it, and those need none of the text around them.
enum class Severity : std::uint8_t { kNone, kWarning, kFailure };

Severity severity_of(std::string_view text) {
  static const std::string failures = openings(false) + "|" + std::string(kOtherKeywords);
  static const RE2 failure(expression_of(failures), expression_options());
  static const RE2 either(expression_of(failures + "|" + openings(true)), expression_options());
  std::string compacted;
  append_compacted(text, compacted);
  if (!RE2::PartialMatch(compacted, either)) return Severity::kNone;
  return RE2::PartialMatch(compacted, failure) ? Severity::kFailure : Severity::kWarning;
}

std::string warnings_in(std::string_view chunk) {
  std::string warnings;
  while (!chunk.empty()) {
    if (const std::string_view line = trace::take_line(chunk); severity_of(line) != Severity::kNone)
      warnings.append(line).push_back('\n');
  }
  return warnings;
}

std::string_view next_chunk(trace::Input& input) {
  std::string_view chunk = input.peek(kChunkLength).substr(0, kChunkLength);
  if (chunk.size() == kChunkLength) {
    std::size_t last = chunk.find_last_of("\n\r");
    if (last == std::string_view::npos) last = chunk.rfind(' ');
    if (last != std::string_view::npos) chunk = chunk.substr(0, last + 1);
  }
  input.skip(chunk.size());
  return chunk;
}

}  // namespace

void prefilter(trace::Input& input, const std::function<void(const Passage&)>& read) {
  std::deque<std::pair<std::string, Severity>> held_back;
  bool has_gap = false;
  const auto read_held_back = [&] {
    for (const auto& [chunk, severity] : held_back) read({chunk, std::exchange(has_gap, false)});
    held_back.clear();
  };
  std::size_t still_to_read = kChunksAtStart;
  for (std::string_view chunk; !(chunk = next_chunk(input)).empty();) {
    if (held_back.emplace_back(chunk, severity_of(chunk)).second == Severity::kFailure)
      still_to_read = std::max(still_to_read, kChunksFromFailure);
    if (still_to_read > 0) {
      --still_to_read;
      read_held_back();
    } else if (held_back.size() > kChunksBeforeFailure) {
      if (const auto& [oldest, severity] = held_back.front(); severity == Severity::kWarning)
        read({warnings_in(oldest), /*follows_a_gap=*/true});
      held_back.pop_front();
      has_gap = true;
    }
  }
  read_held_back();
}

}  // namespace caulk::logs

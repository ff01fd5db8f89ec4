#include "tools/replay/pytorch/settings.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tools/trace/pytorch_sizes.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::replay::pytorch {
namespace {

using Divisions = decltype(Settings::divisions);

// Splits at the commas outside brackets.
std::vector<std::string> items_of(std::string_view text) {
  std::vector<std::string> items(1);
  bool in_list = false;
  for (const char c : text) {
    if (c == '[' || c == ']') in_list = c == '[';
    if (c == ',' && !in_list) {
      items.emplace_back();
    } else if (!absl::ascii_isspace(static_cast<unsigned char>(c))) {
      items.back() += c;
    }
  }
  std::erase(items, "");
  return items;
}

std::pair<std::string, std::string> key_and_value(const std::string& item) {
  if (item.find(':') == std::string::npos) reject("{} is not key:value", excerpt(item));
  return absl::StrSplit(item, absl::MaxSplits(':', 1));
}

std::size_t parse_count(const std::string& text) {
  std::size_t count = 0;
  if (!absl::SimpleAtoi(text, &count)) reject("{} is not a whole number", excerpt(text));
  return count;
}

std::size_t parse_mib(const std::string& text, std::size_t least) {
  const std::size_t mib = parse_count(text);
  if (mib < least) reject("it must be at least {}", least);
  return std::min(mib, kMaxRequest / kMiB) * kMiB;
}

double parse_share(const std::string& text) {
  double share = 0;
  const bool is_share = absl::SimpleAtod(text, &share) && share >= 0 && share <= 1;
  if (!is_share) reject("{} is not a number from 0 to 1", excerpt(text));
  return share;
}

bool parse_flag(const std::string& text) {
  if (text != "True" && text != "False") reject("{} is neither True nor False", excerpt(text));
  return text == "True";
}

std::size_t parse_power_of_two(const std::string& text) {
  const std::size_t count = parse_count(text);
  if (count != 0 && !std::has_single_bit(count)) reject("{} is not a power of two", count);
  return count;
}

std::size_t slot_for(std::size_t mib) {
  return std::min<std::size_t>(std::bit_width(std::max<std::size_t>(mib, 1)), Divisions().size()) -
         1;
}

// The first key of a list also fills the slots below it, and `>` those above the previous key.
// Slots that the list skips stay off.
Divisions parse_divisions(const std::string& text) {
  Divisions divisions{};
  if (!text.starts_with('[')) {
    divisions.fill(parse_power_of_two(text));
    return divisions;
  }
  if (!text.ends_with(']')) reject("the list has no closing bracket");
  std::size_t next = 0;
  for (const std::string& item : items_of(text.substr(1, text.size() - 2))) {
    const auto [key, value] = key_and_value(item);
    const bool is_rest = key == ">";
    const std::size_t last = is_rest ? divisions.size() - 1 : slot_for(parse_power_of_two(key));
    for (std::size_t slot = is_rest || next == 0 ? next : last; slot <= last; ++slot) {
      divisions.at(slot) = parse_power_of_two(value);
    }
    next = last + 1;
  }
  return divisions;
}

void apply(Settings& settings, const std::string& key, const std::string& value) {
  if (key == "max_split_size_mb") {
    settings.max_split_size = parse_mib(value, 20);
  } else if (key == "max_non_split_rounding_mb") {
    settings.max_non_split_rounding = parse_mib(value, 20);
  } else if (key == "large_segment_size_mb") {
    settings.large_segment = round_up(parse_mib(value, 11), pytorch_sizes::kSmallSegment);
  } else if (key == "roundup_power2_divisions") {
    settings.divisions = parse_divisions(value);
  } else if (key == "garbage_collection_threshold") {
    const double share = settings.garbage_collection_threshold = parse_share(value);
    if (share == 0 || share == 1) reject("it must lie strictly between 0 and 1");
  } else if (key == "per_process_memory_fraction") {
    settings.memory_fraction = parse_share(value);
  } else if (key == "expandable_segments") {
    settings.expandable_segments = parse_flag(value);
  } else if (key == "backend") {
    if (value != "native") reject("only the native backend is modelled");
  } else if (key == "graph_capture_record_stream_reuse" || key == "throw_on_cudamalloc_oom") {
    if (parse_flag(value)) reject("only False is modelled");
  } else if (key == "release_lock_on_cudamalloc" || key == "release_lock_on_hipmalloc") {
    parse_flag(value);
  } else if (!key.starts_with("pinned_")) {
    reject("PyTorch has no such setting");
  }
}

}  // namespace

Settings Settings::parse(std::string_view text) {
  Settings settings;
  for (const std::string& item : items_of(text)) {
    const auto [key, value] = key_and_value(item);
    try {
      apply(settings, key, value);
    } catch (const Error& error) {
      reject("setting {}: {}", excerpt(key), error.what());
    }
  }
  return settings;
}

std::size_t Settings::block_size(std::size_t request) const {
  const std::size_t count = divisions.at(slot_for(request / kMiB));
  const bool divides = count > 1 && (request - 1) / pytorch_sizes::kSmallestBlock >= count;
  return round_up(request,
                  divides ? std::bit_floor(request) / count : pytorch_sizes::kSmallestBlock);
}

std::size_t Settings::segment_size(std::size_t block_size) const {
  if (block_size <= pytorch_sizes::kLargestSmallBlock) return pytorch_sizes::kSmallSegment;
  return block_size < pytorch_sizes::kSmallestUnshared
             ? large_segment
             : round_up(block_size, pytorch_sizes::kSmallSegment);
}

bool Settings::accepts(std::size_t block_size, std::size_t found) const {
  if (block_size < max_split_size) return found < max_split_size;
  return found < block_size + max_non_split_rounding.value_or(large_segment);
}

bool Settings::splits(std::size_t block_size, std::size_t found) const {
  const std::size_t rest = found - block_size;
  if (block_size <= pytorch_sizes::kLargestSmallBlock || expandable_segments)
    return rest >= pytorch_sizes::kSmallestBlock;
  return block_size < max_split_size && rest > pytorch_sizes::kLargestSmallBlock;
}

}  // namespace caulk::replay::pytorch

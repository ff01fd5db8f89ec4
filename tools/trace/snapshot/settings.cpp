#include "tools/trace/snapshot/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "caulk/types.hpp"

namespace caulk::trace {
namespace {

// Empty if rounding is off.
std::string divisions_of(const Record& table) {
  std::vector<std::size_t> counts;
  std::vector<std::string> entries;
  for (std::size_t mib = 1; mib <= 32768; mib *= 2) {
    counts.push_back(table.find_size(std::to_string(mib)).value_or(0));
    entries.push_back(fmt::format("{}:{}", mib, counts.back()));
  }
  const auto [fewest, most] = std::ranges::minmax(counts);
  if (most <= 1) return "";
  return fewest == most ? std::to_string(most) : fmt::format("[{}]", fmt::join(entries, ","));
}

// The recorded string is only the last one applied, so it is trusted just for keys with no field.
void add_keys_without_fields(std::string conf, std::vector<std::string>& items) {
  std::erase_if(conf, absl::ascii_isspace);
  for (const absl::string_view item : absl::StrSplit(conf, ',')) {
    for (const char* key :
         {"max_non_split_rounding_mb:", "large_segment_size_mb:", "per_process_memory_fraction:"}) {
      if (absl::StartsWith(item, key)) items.emplace_back(item);
    }
  }
}

}  // namespace

std::string read_settings(const std::optional<Record>& settings, bool has_expandable_segments) {
  std::vector<std::string> items;
  bool is_expandable = has_expandable_segments;
  if (settings) {
    const Record& record = *settings;
    is_expandable = record.find_flag("expandable_segments").value_or(is_expandable);
    if (const auto bytes = record.find_integer("max_split_size"); bytes && *bytes > 0) {
      items.push_back(fmt::format("max_split_size_mb:{}", static_cast<std::size_t>(*bytes) / kMiB));
    }
    if (const double share = record.real("garbage_collection_threshold"); share > 0.0) {
      items.push_back(fmt::format("garbage_collection_threshold:{}", share));
    }
    if (const auto table = record.find_record("roundup_power2_divisions")) {
      const std::string divisions = divisions_of(*table);
      if (!divisions.empty()) items.push_back("roundup_power2_divisions:" + divisions);
    }
    add_keys_without_fields(std::string(record.find_text("PYTORCH_CUDA_ALLOC_CONF").value_or("")),
                            items);
  }
  if (is_expandable) items.emplace_back("expandable_segments:True");
  return fmt::format("{}", fmt::join(items, ","));
}

}  // namespace caulk::trace

// What the Python package asks of libcaulk beyond caulk.h, so that it needs no parser or format of
// its own. A text that is returned is valid until the thread calls that function again.
#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "allocator/api/nccl.hpp"
#include "allocator/api/status.hpp"
#include "allocator/base/text.hpp"
#include "allocator/history/events.hpp"
#include "caulk/sizes.hpp"

namespace caulk::torch {
namespace {

// Null if `make` throws, and then `caulk_last_error` says why.
template <typename Make>
const char* text_for_python(Make make) noexcept {
  thread_local std::string text;
  return status_of([&] { text = make(); }) == CAULK_OK ? text.c_str() : nullptr;
}

// An empty one if no option has that key.
Setting find_option(std::string_view options, std::string_view key) {
  const std::vector<Setting> settings = split_settings(options);
  const auto found = std::ranges::find(settings, key, &Setting::key);
  return found != settings.end() ? *found : Setting{};
}

}  // namespace

extern "C" {

CAULK_API bool caulk_python_is_nccl_graph_register_set() { return is_nccl_graph_register_set(); }

CAULK_API caulk_status caulk_python_parse_size(const char* text, std::size_t* bytes) {
  return status_of([&] { *bytes = parse_size(text); });
}

CAULK_API const char* caulk_python_format_size(std::size_t bytes) {
  return text_for_python([&] { return format_size(bytes); });
}

// Empty if `options` do not name `key`.
CAULK_API const char* caulk_python_value_of_option(const char* options, const char* key) {
  return text_for_python([&] { return std::string(find_option(options, key).value.value_or("")); });
}

// `winners`, and those of `others` that have another key. Each stays as it was written, since
// naming a backing means more than its default. `Options::parse` judges the result.
CAULK_API const char* caulk_python_merge_options(const char* winners, const char* others) {
  return text_for_python([&] {
    std::string merged = winners;
    for (const Setting& other : split_settings(others)) {
      if (find_option(winners, other.key).text.empty())
        merged.append(merged.empty() ? "" : ",").append(other.text);
    }
    return merged;
  });
}

// With the keys that a snapshot's notes have. A limit that is not set is left out.
CAULK_API const char* caulk_python_shortage_as_json(const Shortage* shortage) {
  return text_for_python([&] {
    std::string json =
        absl::StrFormat(R"({"%s": %s, "device": %d)", std::string(events::kDuringCaptureKey),
                        shortage->during_capture ? "true" : "false", shortage->device);
    for (const auto& [key, member] : events::kShortageFigures) {
      if (member != &Shortage::limit || shortage->limit != kUnlimited)
        absl::StrAppendFormat(&json, R"(, "%s": %d)", std::string(key), shortage->*member);
    }
    return json + "}";
  });
}

}  // extern "C"

}  // namespace caulk::torch

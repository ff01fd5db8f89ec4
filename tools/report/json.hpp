// What the JSON views share.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/diagnose/history/diagnosis.hpp"

namespace caulk::report {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// A name need not be UTF-8, and escaping all but ASCII keeps any from steering a terminal.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + "\n";
}

template <typename T, typename View>
Json list(const std::vector<T>& all, std::size_t most, View view) {
  Json items = Json::array();
  for (const T& each : std::span(all).first(std::min(all.size(), most)))
    items.push_back(view(each));
  return items;
}

inline std::string as_one_text(const std::vector<std::string>& paragraphs) {
  return fmt::format("{}", fmt::join(paragraphs, "\n\n"));
}

Json json_of(const diagnose::DeviceDiagnosis& device);

}  // namespace caulk::report

// What the JSON views share.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "tools/diagnose/diagnosis.hpp"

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

Json json_of(const diagnose::DeviceDiagnosis& device);

}  // namespace caulk::report

#pragma once

#include <string>
#include <vector>

namespace caulk::report {

using Row = std::vector<std::string>;

// Lines up rows of equal length: the first column to the left, the others to the right.
std::string format_table(const std::vector<Row>& rows);

}  // namespace caulk::report

// Gives each block of a run one holder: the name that keeps it, or else the place that made it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tools/diagnose/history/evidence/run.hpp"

namespace caulk::report {

// Stands for all the holders that there is no room to tell apart.
inline constexpr std::size_t kOtherHolders = 0;

// All the text of a holder is printable and bounded.
struct ChartHolder {
  std::string name{};
  // The layer and colour in the chart. A large holder has its own index; smaller ones share
  // `kOtherHolders`.
  std::size_t band = kOtherHolders;
  // The fields from here on are as in `trace::NamedHolder`, and empty for a place.
  std::string through{};
  std::string function{};
  std::vector<std::size_t> shape{};
  std::string dtype{};
  std::string module{};
  // As "file:line", and that line's text.
  std::string kept_at{};
  std::string source{};
};

struct RankedHolders {
  // `kOtherHolders`, and then the largest first.
  std::vector<ChartHolder> holders;
  // For each of the run's blocks, an index into `holders`.
  std::vector<std::size_t> of_block;
  // What `holders` takes in the page, at most.
  std::size_t page_bytes = 0;
};

RankedHolders rank_holders(const diagnose::Run& run, std::size_t most_page_bytes);

}  // namespace caulk::report

#include <fmt/format.h>

#include "caulk/sizes.hpp"
#include "tools/report/study_views.hpp"
#include "tools/report/table.hpp"
#include "tools/trace/printable.hpp"

namespace caulk::report {
namespace {

using replay::Result;
using replay::Study;

std::string format_time(std::uint64_t microseconds) {
  const auto time = static_cast<double>(microseconds);
  if (microseconds == 0) return "0";
  return time < 1e6 ? fmt::format("{:.1f} ms", time / 1e3) : fmt::format("{:.2f} s", time / 1e6);
}

std::string format_ratio(std::size_t bytes, const Study& study) {
  return fmt::format("{:.3f}",
                     static_cast<double>(bytes) / static_cast<double>(study.peak_requested));
}

std::string describe_capacity(const Study& study) {
  if (study.capacity == kUnlimited) return "With unlimited capacity";
  std::string text = "With a capacity of " + format_size(study.capacity);
  if (study.capacity_source == replay::CapacitySource::kRefusal) {
    text += ", which the first out-of-memory event shows";
  } else if (study.capacity_source == replay::CapacitySource::kCard) {
    text += ", as recorded";
  }
  return text;
}

void add_costs(Row& row, const DeviceReport& device) {
  std::uint64_t priced_calls = 0;
  for (std::size_t kind = 0; kind < kDriverCallKinds; ++kind) {
    if (price_us(static_cast<DriverCall>(kind)) > 0) priced_calls += device.calls.at(kind);
  }
  row.insert(row.end(), {std::to_string(priced_calls), format_time(device.growth_us),
                         format_time(device.churn_us), std::to_string(device.host_waits)});
}

std::vector<Row> header_with_costs(Row top, Row bottom) {
  top.insert(top.end(), {"driver", "", "", "host"});
  bottom.insert(bottom.end(), {"calls", "growth", "churn", "waits"});
  return {top, bottom};
}

std::string memory_table(const Study& study) {
  std::vector<Row> rows = header_with_costs(
      {"", "", "peak", "peak", "over"}, {"policy", "fits", "allocated", "reserved", "requested"});
  for (const Result& result : study.results) {
    const replay::Outcome& outcome = result.outcome;
    rows.push_back({printable(result.policy), outcome.fits() ? "yes" : "NO",
                    format_size(outcome.peak_allocated), format_size(outcome.peak_reserved),
                    outcome.fits() ? format_ratio(outcome.peak_reserved, study) : "-"});
    add_costs(rows.back(), outcome.device);
  }
  return format_table(rows);
}

std::string least_capacity_table(const Study& study) {
  std::vector<Row> rows =
      header_with_costs({"", "least", "over"}, {"policy", "capacity", "requested"});
  for (const Result& result : study.results) {
    if (const auto& least = result.least) {
      rows.push_back({printable(result.policy), format_size(least->capacity),
                      format_ratio(least->capacity, study)});
      add_costs(rows.back(), least->outcome.device);
    } else {
      rows.push_back({printable(result.policy), "none"});
      rows.back().resize(rows.front().size(), "-");
    }
  }
  return format_table(rows);
}

std::string describe(const replay::Placements& placements) {
  if (placements.total == 0) return "has nothing to verify: the history holds no allocations";
  const std::string count = fmt::format("{} of {} allocations are at the recorded address",
                                        placements.matched, placements.total);
  const auto& mismatch = placements.first_mismatch;
  if (!mismatch) return "matches the recording: " + count;
  return fmt::format(
      "does not match the recording: {}.\n  Allocation {} went to {:#x}, not {:#x}. Another build, "
      "vendor or setting may have made this snapshot",
      count, mismatch->allocation, raw(mismatch->placed), raw(mismatch->recorded));
}

std::string remarks_on(const Result& result) {
  std::string text;
  if (const auto& failure = result.outcome.failure) {
    text += fmt::format(
        "{} fails at operation {}, on {}, with {} allocated, {} reserved and {} free.\n",
        printable(result.policy), failure->operation, format_size(failure->request),
        format_size(failure->allocated), format_size(failure->reserved),
        format_size(failure->device_free));
  }
  if (const replay::Outcome& outcome = result.outcome; outcome.peak_overflow > 0) {
    text +=
        fmt::format("{} overflows into up to {} of host memory, for {:.2f}% of the operations.\n",
                    printable(result.policy), format_size(outcome.peak_overflow),
                    100 * outcome.share_in_overflow);
  }
  if (const DeviceReport& device = result.outcome.device; device.total_hazards() > 0) {
    text += fmt::format("{} has {} hazards. The first: {}.\n", printable(result.policy),
                        device.total_hazards(), device.first_hazard);
  }
  if (result.placements)
    text += fmt::format("{} {}.\n", printable(result.policy), describe(*result.placements));
  return text;
}

std::string describe(const Study& study) {
  std::string text =
      fmt::format("{}, GPU {}: {} operations, {} requested at the peak\n\n{}:\n{}",
                  printable(study.trace), study.device, study.operations,
                  format_size(study.peak_requested), describe_capacity(study), memory_table(study));
  std::string remarks;
  for (const Result& result : study.results) remarks += remarks_on(result);
  if (!remarks.empty()) text += "\n" + remarks;
  if (study.searched_capacity) {
    text += "\nOn the smallest card that each fits, and what that costs:\n" +
            least_capacity_table(study);
  }
  return text + "\n";
}

}  // namespace

std::string to_text(const std::vector<Study>& studies) {
  if (studies.empty()) return "";
  std::string text;
  for (const Study& study : studies) text += describe(study);
  return text +
         "Times are modelled, not measured. Growth obtains the peak's memory once; churn is all "
         "other driver time.\n";
}

}  // namespace caulk::report

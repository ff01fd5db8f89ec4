#include "tools/explain/table_finding.hpp"

#include "tools/explain/thresholds.hpp"

namespace caulk::explain {

Cause verdict_on_table(const Message& table) {
  if (table.or_zero(Field::kOoms) == 0)
    return table.or_zero(Field::kRetries) > 0 ? Cause::kRecovered : Cause::kUnknown;
  const std::size_t peak_reserved = table.or_zero(Field::kPeakReserved);
  // The idle part can never have been less than this while the cache was at its largest.
  const std::size_t least_idle = minus(peak_reserved, table.or_zero(Field::kPeakAllocated));
  if (!kNotableShare.is_reached_by(least_idle, peak_reserved)) return Cause::kTooLarge;
  const std::size_t reserved = table.or_zero(Field::kReserved);
  const bool is_fragmented =
      reserved > 0 && kNotableShare.is_reached_by(table.or_zero(Field::kNonReleasable), reserved);
  return is_fragmented ? Cause::kFragmentation : Cause::kUnknown;
}

TableReading finding_in_table(const Message& table) {
  return {.is_after_peak = !kStillAtPeak.is_reached_by(table.or_zero(Field::kAllocated),
                                                       table.or_zero(Field::kPeakAllocated))};
}

}  // namespace caulk::explain

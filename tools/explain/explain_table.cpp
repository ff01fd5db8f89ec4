// A table gives peaks and counts, but neither the request nor the card.
#include "tools/explain/explanation.hpp"
#include "tools/diagnose/wording.hpp"

namespace caulk::diagnose {

Explanation explain_table(const Message& table, const Platform& platform) {
  const auto value = [&](Field field) { return table[field].value_or(0); };
  const std::size_t allocated = value(Field::kAllocated);
  const std::size_t reserved = value(Field::kReserved);
  const std::size_t stuck = value(Field::kNonReleasable);
  const std::size_t peak = value(Field::kPeakAllocated);
  const std::size_t peak_reserved = value(Field::kPeakReserved);
  const std::string gpu =
      table[Field::kDevice] ? fmt::format("GPU {}", value(Field::kDevice)) : "The GPU";
  // The idle part can never have been less than this while the cache was at its largest.
  const bool was_full = 20 * minus(peak_reserved, peak) < peak_reserved;

  Finding finding;
  finding.facts = {{"Your tensors", allocated},
                   {"Idle, not releasable", stuck},
                   {"Idle, releasable", minus(minus(reserved, allocated), stuck)}};
  finding.evidence = {fmt::format("At their peaks, {} was allocated and {} reserved.", Bytes{peak},
                                  Bytes{peak_reserved})};
  if (2 * allocated < peak)
    finding.evidence.emplace_back("The table was printed after most of that had been freed.");
  if (value(Field::kOoms) > 0 && reserved > 0 && 20 * stuck >= reserved && !was_full) {
    finding.kind = Cause::kFragmentation;
    finding.headline = fmt::format(
        "{} ran out of memory, probably through FRAGMENTATION: {} of the cache is idle but cannot "
        "be released.",
        gpu, percent(stuck, reserved));
    finding.advice = {
        platform.how_to_use(platform.has_expandable_segments() ? "pytorch:expandable_segments:True"
                                                               : "pytorch:max_split_size_mb:128"),
        fmt::format("That is untested, and can win back {} at most.", Bytes{stuck})};
  } else if (value(Field::kOoms) > 0 && was_full) {
    finding.kind = Cause::kTooLarge;
    finding.headline = fmt::format(
        "{} ran out of memory, probably because the job is TOO LARGE: at its peak it used {} of "
        "the cache.",
        gpu, percent(peak, peak_reserved));
    finding.advice = {
        "Use a smaller batch, shorter inputs or half precision. Allocator settings will not help."};
  } else if (value(Field::kOoms) == 0 && value(Field::kRetries) > 0) {
    finding.kind = Cause::kRecovered;
    finding.headline =
        fmt::format("{} ran short {} and RECOVERED.", gpu, counted(value(Field::kRetries), "time"));
    finding.advice = {
        "Nothing failed, but each retry empties the cache, which is slow. The card is close to "
        "full."};
  } else {
    finding.headline =
        value(Field::kOoms) > 0
            ? fmt::format("{} ran out of memory, but this table leaves the cause UNKNOWN.", gpu)
            : fmt::format(
                  "This table of {} counts no failure, so the verdict is UNKNOWN. Under "
                  "cudaMallocAsync it never counts one.",
                  gpu);
    finding.advice = {"Paste the error itself too, if it has figures."};
  }
  return {table,
          finding,
          {"A table shows neither the request, nor the card, nor who holds the memory.",
           "To find out, " + platform.how_to_record()}};
}

}  // namespace caulk::diagnose

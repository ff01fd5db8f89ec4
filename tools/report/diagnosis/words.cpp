#include "tools/report/diagnosis/writer.hpp"

#include "tools/diagnose/thresholds.hpp"

namespace caulk::report {

Words words_for(const diagnose::Finding& finding, const diagnose::DeviceDiagnosis& device) {
  return FindingWriter(finding, device).write();
}

Words FindingWriter::write() && {
  for (const diagnose::Advice& advice : finding_.advice)
    words_.advice.push_back(
        std::visit([this](const auto& each) { return this->say(each); }, advice));
  std::visit([this](const auto& detail) { this->tell(detail); }, finding_.detail);
  if (finding_.is_cause) {
    const std::vector<Fact> facts = facts_of_failure();
    words_.facts.insert(words_.facts.begin(), facts.begin(), facts.end());
  }
  if (&finding_ == &device_.findings.front()) tell_overflow();
  return std::move(words_);
}

void FindingWriter::tell_overflow() {
  if (device_.failure && device_.failure->has_overflowed) {
    words_.evidence.emplace_back(
        "This was no error. The snapshot was taken just before the request overflowed into host "
        "memory, and does not show what followed.");
  } else if (device_.peak_overflow > 0) {
    words_.evidence.push_back(
        fmt::format("Up to {} of its tensors overflowed into host memory. The figures for reserved "
                    "memory include that.",
                    Bytes{device_.peak_overflow}));
  }
}

void FindingWriter::tell(const diagnose::Recovered& recovered) {
  if (recovered.failures > 0) {
    words_.headline =
        fmt::format("ran out of memory {}, RECOVERED and went on.",
                    recovered.failures == 1 ? "once" : counted(recovered.failures, "time"));
    words_.advice = {
        "The program caught the error, so nothing needs fixing if it meant to, as a search for the "
        "largest batch does. If it skips what fails, that work is lost."};
    return;
  }
  words_.headline = fmt::format("ran short {} and RECOVERED: the next try succeeded.",
                                counted(recovered.retries, "time"));
  if (device_.peak_overflow > 0) {
    words_.advice = {
        "The card was full, and Caulk used host memory, which is slow. If that is more than a rare "
        "step, lower the batch size. Under caulk run, the snapshot of the first overflow shows its "
        "cause."};
    return;
  }
  words_.advice = {device_.rescues > 0
                       ? "Caulk made room by collecting garbage that was in reference cycles. "
                         "Without Caulk, call gc.collect() after each step, or break the cycles."
                       : "Nothing failed for good, but each retry empties the cache, which is "
                         "slow. The card is close to full."};
}

void FindingWriter::tell(const diagnose::Healthy& healthy) {
  words_.headline = "looks HEALTHY: no failure, and nothing worth fixing.";
  words_.facts = {{"Peak in use", device_.peak_requested},
                  {"Peak reserved", device_.peak_reserved}};
  if (device_.card) words_.facts.push_back({"The card", *device_.card});
  const diagnose::Breakdown& parts = device_.occupancy.parts;
  if (diagnose::ratio(parts.releasable, parts.reserved) > diagnose::thresholds::kWorthwhileShare) {
    words_.evidence.push_back(
        fmt::format("{} of the cache was wholly idle at the peak. That is not fragmentation: the "
                    "allocator releases it when the card is full.",
                    Bytes{parts.releasable}));
  }
  words_.evidence.push_back(
      healthy.is_long_enough
          ? "Nothing piles up from step to step."
          : fmt::format("The recording has too few steps to show a leak; that takes {} or more.",
                        diagnose::thresholds::kStepsToShowALeak));
}

void FindingWriter::tell(diagnose::NoHistory) {
  words_.headline = "shows no fault, but this snapshot has no history, so the verdict is UNKNOWN.";
}

}  // namespace caulk::report

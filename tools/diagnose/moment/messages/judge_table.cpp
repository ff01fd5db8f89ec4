// What the tables of memory_summary() and nvidia-smi show.
#include <algorithm>
#include <functional>
#include <map>

#include "tools/diagnose/moment/messages/judge.hpp"

namespace caulk::diagnose {
namespace {

// The table of memory_summary() gives peaks and counts, but neither the request nor the card.
Cause verdict_on_table(const Message& table) {
  if (table.or_zero(Field::kOoms) == 0)
    return table.or_zero(Field::kRetries) > 0 ? Cause::kRecovered : Cause::kUnknown;
  const std::size_t peak_reserved = table.or_zero(Field::kPeakReserved);
  // The idle part can never have been less than this while the cache was at its largest.
  const std::size_t least_idle = minus(peak_reserved, table.or_zero(Field::kPeakAllocated));
  if (!thresholds::kNotableShare.is_reached_by(least_idle, peak_reserved)) return Cause::kTooLarge;
  const std::size_t reserved = table.or_zero(Field::kReserved);
  const bool is_fragmented = reserved > 0 && thresholds::kNotableShare.is_reached_by(
                                                 table.or_zero(Field::kNonReleasable), reserved);
  return is_fragmented ? Cause::kFragmentation : Cause::kUnknown;
}

MonitorReading finding_in_monitor(const logs::Monitor& monitor) {
  std::map<std::size_t, MonitorReading::Gpu> gpus;
  for (std::size_t i = 0; i < monitor.processes.size(); ++i) {
    const logs::Monitor::Process& process = monitor.processes[i];
    MonitorReading::Gpu& gpu = gpus[process.gpu];
    gpu.number = process.gpu;
    gpu.used += process.bytes;
    if (!gpu.largest_process || process.bytes > monitor.processes[*gpu.largest_process].bytes)
      gpu.largest_process = i;
  }
  for (const auto [number, used, total] : monitor.cards) {
    if (total > 0) gpus[number] = {number, used, total, gpus[number].largest_process};
  }
  MonitorReading reading;
  for (const auto& [number, gpu] : gpus) reading.gpus.push_back(gpu);
  std::ranges::stable_sort(reading.gpus, std::greater(), &MonitorReading::Gpu::used);
  return reading;
}

}  // namespace

void judge_table(Explanation& explanation) {
  const Message& table = explanation.message;
  if (table.form == Form::kSummary) {
    explanation.verdict = verdict_on_table(table);
    explanation.finding =
        TableReading{.is_after_peak = !thresholds::kStillAtPeak.is_reached_by(
                         table.or_zero(Field::kAllocated), table.or_zero(Field::kPeakAllocated))};
    return;
  }
  const MonitorReading reading = finding_in_monitor(table.monitor);
  const bool is_in_use = reading.gpus.front().used > thresholds::kLargestContext;
  explanation.verdict = is_in_use ? Cause::kExternal : Cause::kUnknown;
  explanation.finding = reading;
}

}  // namespace caulk::diagnose

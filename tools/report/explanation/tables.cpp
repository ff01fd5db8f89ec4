// The answers to the tables of memory_summary() and nvidia-smi.
#include "tools/report/explanation/writer.hpp"
#include "tools/trace/printable.hpp"

namespace caulk::report::explanation {
namespace {

void write_fragmented_table(const Explanation& moment, Answer& answer) {
  const Message& table = moment.message;
  const std::size_t stranded = table.or_zero(Field::kNonReleasable);
  answer.headline = fmt::format(
      "{} ran out of memory, probably through FRAGMENTATION: {} of the cache is idle but cannot be "
      "released.",
      gpu_of(table), percent(stranded, table.or_zero(Field::kReserved)));
  answer.advice = {how_to_defragment(moment),
                   fmt::format("That is untested, and can win back {} at most.", Bytes{stranded})};
}

void write_full_table(const Message& table, Answer& answer) {
  answer.headline = fmt::format(
      "{} ran out of memory, and was probably FULL: at its peak the job used {} of the cache.",
      gpu_of(table),
      percent(table.or_zero(Field::kPeakAllocated), table.or_zero(Field::kPeakReserved)));
  answer.advice = {
      fmt::format("{} Allocator settings will not help.", row_of(Framework::kNone).remedy)};
}

void write_recovered_table(const Message& table, Answer& answer) {
  answer.headline = fmt::format("{} ran short {} and RECOVERED.", gpu_of(table),
                                counted(table.or_zero(Field::kRetries), "time"));
  answer.advice = {fmt::format("Nothing failed, but {}", kRetriesAreSlow)};
}

void write_inconclusive_table(const Message& table, Answer& answer) {
  answer.headline =
      table.or_zero(Field::kOoms) > 0
          ? fmt::format("{} ran out of memory, but this table leaves the cause UNKNOWN.",
                        gpu_of(table))
          : fmt::format(
                "This table of {} counts no failure, so the verdict is UNKNOWN. Under "
                "cudaMallocAsync it never counts one.",
                gpu_of(table));
  answer.advice = {"Paste the error itself too, if it has figures."};
}

std::vector<Bar> bars_of_table(const Message& table) {
  const std::size_t allocated = table.or_zero(Field::kAllocated);
  const std::size_t stranded = table.or_zero(Field::kNonReleasable);
  return {{"Your tensors", allocated, Ink::kTensors},
          {"Idle, not releasable", stranded},
          {"Idle, releasable", minus(table.or_zero(Field::kReserved), allocated + stranded)}};
}

using Gpu = MonitorReading::Gpu;

// As many as one machine commonly has.
constexpr std::size_t kMostGpusShown = 8;

std::string use_of(const Gpu& gpu, const logs::Monitor& monitor) {
  std::string text = fmt::format("GPU {} has {}{} in use", gpu.number, Bytes{gpu.used},
                                 gpu.total > 0 ? fmt::format(" of {}", Bytes{gpu.total}) : "");
  if (!gpu.largest_process) return text + ".";
  const logs::Monitor::Process& process = monitor.processes.at(*gpu.largest_process);
  return fmt::format("{}; process {} ({}) holds {}.", text, process.id, printable(process.name),
                     Bytes{process.bytes});
}

}  // namespace

void write(const TableReading& finding, const Explanation& moment, Answer& answer) {
  const Message& table = moment.message;
  answer.facts = drawn(bars_of_table(table));
  answer.evidence.push_back(fmt::format("At their peaks, {} was allocated and {} reserved.",
                                        Bytes{table.or_zero(Field::kPeakAllocated)},
                                        Bytes{table.or_zero(Field::kPeakReserved)}));
  if (finding.is_after_peak)
    answer.evidence.emplace_back("The table was printed after most of that had been freed.");
  switch (moment.verdict) {
    case Cause::kFragmentation: return write_fragmented_table(moment, answer);
    case Cause::kTooLarge: return write_full_table(table, answer);
    case Cause::kRecovered: return write_recovered_table(table, answer);
    default: return write_inconclusive_table(table, answer);
  }
}

void write(const MonitorReading& finding, const Explanation& moment, Answer& answer) {
  const std::vector<Gpu>& gpus = finding.gpus;
  const bool is_in_use = moment.verdict == Cause::kExternal;
  answer.headline =
      fmt::format("This is a table of nvidia-smi's, not an error. {}",
                  is_in_use ? "What it shows in use is held OUTSIDE any job that you start now."
                            : "No GPU in it holds much, so the cause of any failure is UNKNOWN.");
  for (std::size_t i = 0; i < std::min(gpus.size(), kMostGpusShown); ++i)
    answer.evidence.push_back(use_of(gpus[i], moment.message.monitor));
  if (is_in_use) {
    answer.advice.emplace_back(
        gpus.front().largest_process
            ? "If a process there is not needed, such as an old notebook or a crashed job, stop "
              "it: kill PID."
            : "No process is listed for the fullest GPU. It may be in another container, or left "
              "over from a crash: sudo fuser -v /dev/nvidia* finds it.");
    if (gpus.back().used < gpus.front().used) {
      answer.advice.push_back(
          fmt::format("Or start your process on the emptiest GPU there:\n  "
                      "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={}",
                      gpus.back().number));
    }
  }
  answer.advice.emplace_back(
      "Paste the error too. A process's figure here includes its idle cache, and is gone once the "
      "process has died.");
}

}  // namespace caulk::report::explanation

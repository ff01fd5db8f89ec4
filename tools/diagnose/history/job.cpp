#include "tools/diagnose/history/job.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "tools/diagnose/history/evidence/succession.hpp"
#include "tools/diagnose/history/examination.hpp"
#include "tools/diagnose/history/thresholds.hpp"
#include "tools/replay/rerecord.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::diagnose {
namespace {

// A failure that ended a process comes first, and of those the one with the most specific cause.
// An earlier snapshot leads only for a fault that a later one no longer shows.
std::size_t lead_of(const std::vector<DeviceDiagnosis>& devices) {
  const auto rank = [](const DeviceDiagnosis& each) {
    const Cause kind = each.verdict();
    const int order = each.has_died() || kind >= Cause::kRecovered ? static_cast<int>(kind)
                      : kind == Cause::kLeak                       ? 0
                                                                   : 1;
    const bool is_current = !each.is_superseded || (each.failure && kind < Cause::kRecovered);
    return std::tuple(each.has_died(), is_current, -order, !each.is_superseded,
                      each.findings.front().bytes, each.peak_requested, -each.name.device);
  };
  return static_cast<std::size_t>(std::ranges::max_element(devices, {}, rank) - devices.begin());
}

std::vector<std::size_t> odd_ones_of(const std::vector<DeviceDiagnosis>& devices,
                                     std::size_t lead) {
  std::map<Cause, std::size_t> votes;
  std::vector<std::size_t> peaks;
  for (const DeviceDiagnosis& each : devices) {
    if (each.is_superseded) continue;
    ++votes[each.verdict()];
    peaks.push_back(each.peak_requested);
  }
  if (peaks.empty()) return {};
  std::ranges::sort(peaks);
  const std::size_t usual_peak = peaks[(peaks.size() - 1) / 2];
  std::vector<std::size_t> odd;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (devices[i].is_superseded) continue;
    const std::size_t alike = votes[devices[i].verdict()];
    const bool differs = (devices[i].verdict() < Cause::kHealthy || devices[i].failure) &&
                         2 * alike <= peaks.size() && (i == lead || 2 * alike < peaks.size());
    const bool is_larger = votes.size() == 1 && ratio(devices[i].peak_requested, usual_peak) >
                                                    thresholds::kOddPeakFactor;
    if (differs || is_larger) odd.push_back(i);
  }
  return odd;
}

// What the trace shows of the memory outside the allocator still holds.
void move_to_card(trace::DeviceTrace& device, std::size_t card) {
  const std::size_t outside =
      device.card && device.room_at_start ? minus(*device.card, *device.room_at_start) : 0;
  device.card = device.room_at_start = std::nullopt;
  if (card > kMaxRequest) return;
  device.card = card;
  device.room_at_start = minus(card, outside);
}

}  // namespace

Job::Job(std::vector<trace::Trace> traces, std::optional<std::size_t> card,
         std::optional<int> device)
    : traces_(std::move(traces)) {
  for (trace::Trace& trace : traces_) {
    sites_.emplace_back(trace);
    for (trace::DeviceTrace& each : trace.devices) {
      try {
        if (device.value_or(each.device) == each.device) add(trace, each, card);
      } catch (const Error& error) {
        reject("{}: {}", trace.path, error.what());
      }
    }
  }
  if (!runs_.empty()) return;
  const std::string& path = traces_.front().path;
  if (device) reject("{}: nothing was recorded on device {}", path, *device);
  reject("{}: it holds no GPU memory and no events; take the snapshot while the program runs",
         path);
}

void Job::add(const trace::Trace& trace, trace::DeviceTrace& device,
              std::optional<std::size_t> card) {
  const Sites& sites = sites_.back();
  Treatment& treatment = treatments_.emplace_back();
  // A failure is judged on the card where it happened.
  if (card && device.card && !Refusals(device, sites).failures.empty()) {
    treatment.has_kept_its_card = std::abs(ratio(*card, *device.card) - 1) > thresholds::kSameCard;
  } else if (card) {
    move_to_card(device, *card);
  }
  replay::ensure_layout(device);
  Run run(trace, device, sites);

  // A recording that got through is evidence, unless the question is about another card.
  const bool is_question = card || (device.layout && device.layout->is_modelled);
  const trace::DeviceTrace* const smaller = is_question ? replay_that_fails(run) : nullptr;
  if (smaller == nullptr) {
    runs_.push_back(std::move(run));
  } else if (runs_.emplace_back(trace, *smaller, sites).failure != nullptr) {
    treatment.recorded = &replayed_runs_.emplace_back(std::move(run));
  }
}

const trace::DeviceTrace* Job::replay_that_fails(const Run& run) {
  if (run.failure != nullptr || run.peak_reserved <= run.room.value_or(kUnlimited)) return nullptr;
  const replay::PolicySpec policy = replay::parse_policy(run.trace.recorded_policy);
  trace::DeviceTrace smaller = replay::rerecord(run.trace, policy, {run.room.value_or(0)}).trace;
  return smaller.rooms.empty() ? nullptr : &replays_.emplace_back(std::move(smaller));
}

Diagnosis Job::diagnose(bool always_compare, trace::Meter& meter) const {
  const std::vector<ProcessName> names = process_names(traces_);
  std::vector<Peer> all;
  std::vector<const Run*> sequels;
  for (const Run& run : runs_) {
    const auto recording = static_cast<std::size_t>(&run.whole - traces_.data());
    all.emplace_back(DeviceName{run.trace.device, names[recording]}, run);
    const Run* latest = &run;
    for (const Run& other : runs_) latest = continues(other, *latest) ? &other : latest;
    sequels.push_back(latest != &run ? latest : nullptr);
  }
  Diagnosis diagnosis;
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    std::vector<const Peer*> peers;
    for (std::size_t other = 0; other < runs_.size(); ++other) {
      const bool is_same_time = &runs_[other].whole == &runs_[i].whole ||
                                (sequels[i] == nullptr && sequels[other] == nullptr);
      if (other != i && is_same_time) peers.push_back(&all[other]);
    }
    DeviceDiagnosis& each = diagnosis.devices.emplace_back(
        examine({runs_[i], treatments_[i].recorded, peers, sequels[i], always_compare}, meter));
    each.name = all[i].name;
    each.gaps.has_kept_its_card = treatments_[i].has_kept_its_card;
  }
  diagnosis.lead = lead_of(diagnosis.devices);
  diagnosis.odd_ones = odd_ones_of(diagnosis.devices, diagnosis.lead);
  return diagnosis;
}

}  // namespace caulk::diagnose

#include "tools/diagnose/job.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "tools/diagnose/examination.hpp"
#include "tools/replay/rerecord.hpp"
#include "tools/trace/printable.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::diagnose {
namespace {

// A failure comes first, and of those the one with the most specific cause.
std::size_t lead_of(const std::vector<DeviceDiagnosis>& devices) {
  const auto rank = [](const DeviceDiagnosis& each) {
    const Cause kind = each.verdict();
    const int order = each.failure || kind >= Cause::kRecovered ? static_cast<int>(kind)
                      : kind == Cause::kLeak                    ? 0
                                                                : 1;
    return std::tuple(each.failure.has_value(), -order, each.findings.front().bytes,
                      each.peak_requested, -each.device);
  };
  return static_cast<std::size_t>(std::ranges::max_element(devices, {}, rank) - devices.begin());
}

std::vector<std::size_t> odd_ones_of(const std::vector<DeviceDiagnosis>& devices,
                                     std::size_t lead) {
  std::map<Cause, std::size_t> votes;
  std::vector<std::size_t> peaks;
  for (const DeviceDiagnosis& each : devices) {
    ++votes[each.verdict()];
    peaks.push_back(each.peak_requested);
  }
  std::ranges::sort(peaks);
  const std::size_t usual_peak = peaks[(peaks.size() - 1) / 2];
  std::vector<std::size_t> odd;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const std::size_t alike = votes[devices[i].verdict()];
    const bool differs = devices[i].verdict() < Cause::kHealthy && 2 * alike <= devices.size() &&
                         (i == lead || 2 * alike < devices.size());
    const bool is_larger =
        votes.size() == 1 && devices[i].peak_requested > usual_peak + usual_peak / 4;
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

// With its last slash.
std::string_view common_folder(const std::vector<trace::Trace>& traces) {
  std::string_view common = traces.front().path;
  for (const trace::Trace& each : traces) {
    common = {common.begin(), std::ranges::mismatch(common, each.path).in1};
  }
  return common.substr(0, common.rfind('/') + 1);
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
  Treatment& treatment = treatments_.emplace_back();
  // A failure is judged on the card where it happened.
  if (card && device.card && has_failed(device, sites_.back())) {
    treatment.has_kept_its_card = std::abs(ratio(*card, *device.card) - 1) > 0.05;
  } else if (card) {
    move_to_card(device, *card);
  }
  replay::ensure_layout(device);
  const Run* run = &runs_.emplace_back(trace, device, sites_.back());
  treatment.recorded_peak = run->peak_requested;

  // A recording that got through is evidence, unless the question is about another card.
  const bool is_question = card || (device.layout && device.layout->is_modelled);
  if (run->failure != nullptr || !is_question ||
      run->peak_reserved <= run->room.value_or(kUnlimited))
    return;
  trace::DeviceTrace smaller =
      replay::rerecord(device, replay::parse_policy(device.recorded_policy),
                       {run->room.value_or(0)})
          .trace;
  if (smaller.rooms.empty()) return;
  runs_.pop_back();
  device = std::move(smaller);
  treatment.is_predicted = runs_.emplace_back(trace, device, sites_.back()).failure != nullptr;
}

Diagnosis Job::diagnose(bool always_compare, trace::Meter& meter) const {
  std::vector<Peer> peers;
  const std::size_t folder = common_folder(traces_).size();
  for (const Run& run : runs_) {
    const std::string gpu = fmt::format("GPU {}", run.trace.device);
    const std::string file = printable(run.whole.path.substr(folder));
    peers.push_back({traces_.size() > 1 ? fmt::format("{} of {}", gpu, file) : gpu, &run});
  }
  Diagnosis diagnosis;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    DeviceDiagnosis& each =
        diagnosis.devices.emplace_back(examine(runs_[i], peers, always_compare, meter));
    each.name = peers[i].name;
    each.peak_requested = treatments_[i].recorded_peak;
    if (treatments_[i].has_kept_its_card) {
      each.caveats.push_back(fmt::format(
          "This failure was on a card of {}, so --capacity was not used. To try another card, "
          "use caulk replay --capacity SIZE.",
          Bytes{each.card.value_or(0)}));
    }
    if (!treatments_[i].is_predicted || !each.failure) continue;
    each.failure->is_predicted = true;
    each.caveats.insert(
        each.caveats.begin(),
        fmt::format("This failure was not recorded. It is what a replay does with room for {}.",
                    Bytes{each.room.value_or(0)}));
    if (!each.trials.empty()) each.trials.front().remark = "fails";
  }
  diagnosis.lead = lead_of(diagnosis.devices);
  diagnosis.odd_ones = odd_ones_of(diagnosis.devices, diagnosis.lead);
  return diagnosis;
}

}  // namespace caulk::diagnose

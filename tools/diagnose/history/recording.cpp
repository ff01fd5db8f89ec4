#include "tools/diagnose/history/recording.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "tools/diagnose/history/thresholds.hpp"
#include "tools/replay/rerecord.hpp"
#include "tools/trace/load.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::diagnose {
namespace {

// What the trace shows of the memory outside the allocator still holds.
void move_to_card(trace::DeviceTrace& device, std::size_t card) {
  const std::size_t outside =
      device.card && device.room_at_start ? minus(*device.card, *device.room_at_start) : 0;
  device.card = device.room_at_start = std::nullopt;
  if (card > kMaxRequest) return;
  device.card = card;
  device.room_at_start = minus(card, outside);
}

void drop_history_of(trace::DeviceTrace& device) {
  device.ops = std::vector<trace::Op>();
  device.layout.reset();
  device.stated_reserved.clear();
  device.shortages.clear();
  device.holder_of.clear();
}

// A job that is still running may put a later snapshot in a file's place.
bool is_same_snapshot(const trace::Trace& first, const trace::Trace& second) {
  const auto totals = [](const trace::DeviceTrace& each) {
    return std::tie(each.device, each.operations, each.peak_requested, each.clock);
  };
  return first.process.id == second.process.id && first.process.order == second.process.order &&
         std::ranges::equal(first.devices, second.devices, {}, totals, totals);
}

}  // namespace

Recording::Recording(trace::Trace trace, Inquiry inquiry)
    : trace_(std::move(trace)), inquiry_(std::move(inquiry)) {
  for (trace::DeviceTrace& each : trace_.devices) {
    try {
      if (inquiry_.device.value_or(each.device) == each.device) add(each);
    } catch (const Error& error) {
      reject("{}: {}", trace_.path, error.what());
    }
  }
}

void Recording::add(trace::DeviceTrace& device) {
  const std::optional<std::size_t>& card = inquiry_.card;
  Treatment& treatment = treatments_.emplace_back();
  // A failure is judged on the card where it happened.
  if (card && device.card && !Refusals(device, sites_).failures.empty()) {
    treatment.has_kept_its_card = std::abs(ratio(*card, *device.card) - 1) > thresholds::kSameCard;
  } else if (card) {
    move_to_card(device, *card);
  }
  replay::ensure_layout(device);
  Run run(trace_, device, sites_);

  // A recording that got through is evidence, unless the question is about another card.
  const bool is_question = card || (device.layout && device.layout->is_modelled);
  const trace::DeviceTrace* const smaller = is_question ? replay_that_fails(run) : nullptr;
  if (smaller == nullptr) {
    runs_.push_back(std::move(run));
  } else if (runs_.emplace_back(trace_, *smaller, sites_).failure != nullptr) {
    treatment.recorded = &replayed_runs_.emplace_back(std::move(run));
  }
}

const trace::DeviceTrace* Recording::replay_that_fails(const Run& run) {
  if (run.failure != nullptr || run.peak_reserved <= run.room.value_or(kUnlimited)) return nullptr;
  const replay::PolicySpec policy = replay::parse_policy(run.trace.recorded_policy);
  trace::DeviceTrace smaller = replay::rerecord(run.trace, policy, {run.room.value_or(0)}).trace;
  return smaller.rooms.empty() ? nullptr : &replays_.emplace_back(std::move(smaller));
}

void Recording::summarise(trace::Meter& meter) {
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    std::vector<SuspectRequest> suspects;
    const AskPeers note = [&](const SuspectRequest& suspect) {
      suspects.push_back(suspect);
      return std::nullopt;
    };
    Examined alone = examine(i, note, meter);
    summaries_.push_back(
        {std::move(alone), std::move(suspects), largest_requests(runs_[i]), Stage(runs_[i])});
  }
}

Examined Recording::examine(std::size_t index, AskPeers peers, trace::Meter& meter) const {
  Examined examined =
      diagnose::examine({runs_[index], treatments_[index].recorded, std::move(peers),
                         *inquiry_.replays, inquiry_.always_compare},
                        meter);
  examined.diagnosis.gaps.has_kept_its_card = treatments_[index].has_kept_its_card;
  return examined;
}

void Recording::drop_history() {
  has_history_ = false;
  treatments_.clear();
  runs_.clear();
  replayed_runs_.clear();
  std::ranges::for_each(trace_.devices, drop_history_of);
  std::ranges::for_each(replays_, drop_history_of);
}

std::unique_ptr<Recording> Recording::read_again() const {
  trace::Meter meter;
  auto again = std::make_unique<Recording>(trace::load(trace_.path, meter), inquiry_);
  if (!is_same_snapshot(trace_, again->trace_))
    reject("{}: the file changed while the folder was being read; try again", trace_.path);
  return again;
}

}  // namespace caulk::diagnose

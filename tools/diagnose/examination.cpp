#include "tools/diagnose/examination.hpp"

#include <algorithm>

#include "tools/diagnose/holders.hpp"
#include "tools/diagnose/trials.hpp"
#include "tools/trace/printable.hpp"

namespace caulk::diagnose {
namespace {

constexpr std::size_t kStepsToShowALeak = 5;

class Examination {
 public:
  Examination(const Run& run, std::span<const Peer> peers, trace::Meter& meter)
      : run_(run),
        peers_(peers),
        meter_(meter),
        platform_{Platform::minor_in(run.whole.torch_version), run.sites.is_windows(),
                  run.sites.is_notebook()},
        occupancy_(occupancy_at(run, run.focus)) {}

  DeviceDiagnosis finish(bool always_compare) && {
    result_.steps = run_.loops.empty() ? 0 : run_.loops_of_inputs().front()->starts.size();
    result_.moment = run_.failure != nullptr ? "at the failure"
                     : run_.has_history()    ? "at the peak"
                                             : "in the snapshot";
    add_faults_of_the_program();
    run_.failure != nullptr ? judge_failure() : judge_survivor(always_compare);
    add_caveats();

    result_.trace = run_.whole.path;
    result_.device = run_.trace.device;
    result_.peak_requested = run_.peak_requested;
    result_.peak_reserved = run_.peak_reserved;
    result_.card = run_.card;
    result_.room = run_.room;
    result_.limit = run_.limit;
    result_.breakdown = occupancy_.parts;
    result_.pins = std::move(occupancy_.pins);
    result_.sites = holders_by_site(run_);
    result_.roles = holders_by_role(run_);
    return std::move(result_);
  }

 private:
  void add(std::optional<Finding> finding) {
    if (finding) result_.findings.push_back(std::move(*finding));
  }

  void add_faults_of_the_program() {
    std::optional<Leak> leak = find_leak(run_);
    // What piles up since the last training step is one phase, which would have ended.
    const auto training = std::ranges::find_if(run_.loops, &Loop::is_training);
    const bool is_one_phase =
        leak && training != run_.loops.end() && leak->since >= training->starts.back();
    std::optional<Finding> retained =
        find_retained(run_, leak && !is_one_phase ? leak->is_leaking : std::vector<bool>());
    if (leak && !(is_one_phase && retained)) add(std::move(leak->finding));
    add(std::move(retained));
    add(find_spike(run_, peers_));
  }

  void judge_failure() {
    const NeedEstimate need = estimate_need(run_);
    Crash crash{run_, occupancy_, need, shortage_of(run_, occupancy_), {}};
    const Cause moment = verdict_of_moment(crash);
    const bool is_about_room = moment != Cause::kOversizedRequest && moment != Cause::kUnexplained;
    if (run_.room && is_about_room) result_.trials = run_trials(run_, platform_, need, meter_);
    crash.on_settings = advise_on_settings(run_, result_.trials, platform_);
    result_.failure = {run_.request(), run_.sites[run_.failing_stack()].site};

    // A fault of the program is the cause only if the request would have fitted without it.
    std::vector<Finding>& findings = result_.findings;
    const auto is_cause = [&](const Finding& each) {
      return each.kind == Cause::kSpike ||
             (moment != Cause::kUnexplained && each.bytes >= crash.shortfall() &&
              50 * each.bytes >= need.shown);
    };
    std::vector<Finding> minor;
    std::ranges::remove_copy_if(findings, std::back_inserter(minor), is_cause);
    std::erase_if(findings, [&](const Finding& each) { return !is_cause(each); });
    for (Finding& each : findings) tie_to_failure(each, crash);
    add_findings_of_the_moment(crash, moment);
    std::ranges::stable_sort(findings, {}, &Finding::kind);
    if (moment == Cause::kExternal && is_fragmented_without_outsiders(crash))
      add(describe_fragmentation(crash));
    findings.insert(findings.end(), minor.begin(), minor.end());
    add_later_leak();
  }

  // A program may catch the error and go on, as a search for the largest batch does.
  void add_later_leak() {
    const bool has_gone_on = !run_.blocks.empty() && run_.blocks.back().born > run_.end;
    if (!has_gone_on || std::ranges::count(result_.findings, Cause::kLeak, &Finding::kind) > 0)
      return;
    const Run whole(run_.whole, run_.trace, run_.sites, Run::Reach::kWholeHistory);
    if (std::optional<Leak> leak = find_leak(whole)) add(std::move(leak->finding));
  }

  // Without the free memory, only the size of the card can tell anything.
  Cause verdict_of_moment(const Crash& crash) const {
    if (run_.room) return cause_of(judge(crash.shortage));
    if (run_.request() > run_.card.value_or(kTiB)) return Cause::kOversizedRequest;
    if (crash.shortage.limit != kUnlimited) return Cause::kLimit;
    return run_.card && ratio(crash.need.shown, *run_.card) >= 0.9 ? Cause::kTooLarge
                                                                   : Cause::kUnknown;
  }

  static void tie_to_failure(Finding& finding, const Crash& crash) {
    const std::vector<Fact> facts = crash.facts();
    finding.facts.insert(finding.facts.begin(), facts.begin(), facts.end());
    finding.headline = "ran out of memory. It " + finding.headline;
    if (finding.kind != Cause::kSpike) return;
    if (crash.shortfall() > 0) {
      finding.evidence.push_back(
          fmt::format("It was short by at least {}; the rest of the step may need more.",
                      Bytes{crash.shortfall()}));
    }
    finding.advice.insert(finding.advice.end(), crash.on_settings.begin(), crash.on_settings.end());
  }

  static bool is_fragmented_without_outsiders(const Crash& crash) {
    Shortage alone = crash.shortage;
    alone.device_total = room_of(alone);
    return cause_of(judge(alone)) == Cause::kFragmentation;
  }

  void add_findings_of_the_moment(const Crash& crash, Cause moment) {
    const bool has_other_cause = !result_.findings.empty();
    if (moment == Cause::kOversizedRequest) add(describe_oversized_request(crash));
    if (moment == Cause::kLimit) add(describe_limit(crash));
    if (moment == Cause::kFragmentation) add(describe_fragmentation(crash));
    if (moment == Cause::kUnexplained) add(describe_unexplained(crash, platform_));

    if (moment == Cause::kUnknown && !has_other_cause) add(describe_unknown(crash));

    Shortage unfragmented = crash.shortage;
    unfragmented.allocated = unfragmented.reserved;
    if (moment == Cause::kExternal || (run_.room && judge(unfragmented) == Verdict::kExternal))
      add(describe_external(crash));
    const bool will_not_fit = crash.need.estimated > room_of(crash.shortage);
    if ((moment == Cause::kTooLarge && !has_other_cause) ||
        (moment == Cause::kFragmentation && will_not_fit)) {
      add(describe_too_large(crash));
    }
  }

  void judge_survivor(bool always_compare) {
    // The cache may be at its worst when it grows, and not when the most is in use.
    const Occupancy fullest = run_.has_history() ? occupancy_at(run_, run_.fullest) : occupancy_;
    const Occupancy& worst =
        fullest.parts.unusable() > occupancy_.parts.unusable() ? fullest : occupancy_;
    if (run_.has_history() && (always_compare || may_be_fragmented(worst))) {
      result_.trials = run_trials(run_, platform_, std::nullopt, meter_);
    }
    add(find_fragmentation(run_, worst, result_.trials, platform_));
    std::ranges::stable_sort(result_.findings, std::greater(), [](const Finding& each) {
      return std::pair(each.kind == Cause::kLeak, each.bytes);
    });
    if (run_.retried_refusals > 0) {
      add(Finding{.kind = Cause::kRecovered,
                  .headline = fmt::format("ran short {} and RECOVERED: the next try succeeded.",
                                          counted(run_.retried_refusals, "time")),
                  .advice = {"Nothing failed for good, but each retry empties the cache, which is "
                             "slow. The card is close to full."}});
    }
    if (result_.findings.empty()) add(all_clear());
  }

  Finding all_clear() const {
    if (!run_.has_history()) {
      return {.kind = Cause::kUnknown,
              .headline =
                  "shows no fault, but this snapshot has no history, so the verdict is UNKNOWN."};
    }
    Finding finding{.kind = Cause::kHealthy,
                    .headline = "looks HEALTHY: no failure, and nothing worth fixing."};
    finding.facts = {{"Peak in use", run_.live[run_.focus]}, {"Peak reserved", run_.peak_reserved}};
    if (run_.card) finding.facts.push_back({"The card", *run_.card});
    if (occupancy_.parts.releasable > occupancy_.parts.reserved / 10) {
      finding.evidence.push_back(
          fmt::format("{} of the cache was wholly idle at the peak. That is not fragmentation: the "
                      "allocator releases it when the card is full.",
                      Bytes{occupancy_.parts.releasable}));
    }
    const bool is_long = result_.steps >= kStepsToShowALeak;
    finding.evidence.push_back(
        is_long
            ? "Nothing piles up from step to step."
            : fmt::format("The recording has too few steps to show a leak; that takes {} or more.",
                          kStepsToShowALeak));
    return finding;
  }

  void add_caveats() {
    for (const std::string& caveat : run_.whole.caveats)
      result_.caveats.push_back(printable(caveat));
    const bool is_snapshot = run_.trace.layout && !run_.trace.layout->is_modelled;
    if (!run_.has_history()) {
      result_.caveats.push_back(
          "With no history, a leak, a spike or a failure cannot be seen. To see them, " +
          platform_.how_to_record());
    } else if (!run_.sites.has_python() && (is_snapshot || result_.caveats.empty())) {
      result_.caveats.push_back("With no Python stacks, no line can be named. To get them, " +
                                platform_.how_to_record());
    }
    if (run_.failure != nullptr && !run_.card) {
      result_.caveats.emplace_back(
          "The card's size is not in this trace. Add --capacity SIZE to see how much of it is held "
          "outside PyTorch.");
    }
  }

  const Run& run_;
  const std::span<const Peer> peers_;
  trace::Meter& meter_;
  const Platform platform_;
  Occupancy occupancy_;
  DeviceDiagnosis result_;
};

}  // namespace

DeviceDiagnosis examine(const Run& run, std::span<const Peer> peers, bool always_compare,
                        trace::Meter& meter) {
  return Examination(run, peers, meter).finish(always_compare);
}

}  // namespace caulk::diagnose

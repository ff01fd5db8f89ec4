// A rank that puts memory on GPU 0, which is another rank's.
#include <algorithm>

#include "tools/diagnose/history/evidence/holdings.hpp"
#include "tools/diagnose/history/findings/findings.hpp"
#include "tools/diagnose/history/thresholds.hpp"

namespace caulk::diagnose {

namespace {

bool is_loaded(const Run& run, const Allocation& block) {
  return run.sites[block.stack].phases.has(Phase::kLoadingCheckpoint);
}

// The GPU that the process belongs on, if that is not GPU 0.
std::optional<int> own_gpu(const Run& run) {
  const trace::ProcessNotes& process = run.whole.process;
  const std::vector<trace::DeviceTrace>& devices = run.whole.devices;
  // A rank that sees only one GPU calls its own 0.
  if (process.local_rank > 0 && process.visible_devices > process.local_rank) {
    const auto own = static_cast<int>(process.local_rank);
    const bool uses_its_own = std::ranges::count(devices, own, &trace::DeviceTrace::device) > 0;
    // Ranks may share a GPU on purpose, but not to the point of failure while theirs is idle.
    return uses_its_own || run.failure != nullptr ? std::optional(own) : std::nullopt;
  }
  // With no rank to go by: it has only loaded a checkpoint here, and uses one other GPU.
  const bool has_only_loaded =
      std::ranges::all_of(run.blocks, [&](const auto& block) { return is_loaded(run, block); });
  if (!has_only_loaded || devices.size() != 2) return std::nullopt;
  return std::max(devices[0].device, devices[1].device);
}

}  // namespace

std::optional<Finding> find_stray_rank(const Run& run) {
  const std::optional<int> own = run.trace.device == 0 ? own_gpu(run) : std::nullopt;
  if (!own) return std::nullopt;

  const std::vector<Holding> places =
      holdings_by_place(run, [](const Allocation&) { return true; });
  const std::size_t bytes = run.live[run.focus];
  const bool is_from_checkpoint =
      ratio(need_at(run, Phase::kLoadingCheckpoint), bytes) >= thresholds::kDecidingPart;
  if (places.empty() && run.failure == nullptr) return std::nullopt;
  const Holding largest = !places.empty() ? places.front()
                                          : Holding{place_of(run, run.failure->stack),
                                                    run.sites[run.failure->stack].site};
  Finding finding{.kind = Cause::kExternal,
                  .bytes = bytes,
                  .detail = StrayRank{*own, largest.place, is_from_checkpoint},
                  .allocated_at = largest.site,
                  .includes_request = true};
  finding.blame(names_of(run));
  return finding;
}

}  // namespace caulk::diagnose

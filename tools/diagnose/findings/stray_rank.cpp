// A rank that puts memory on GPU 0, which is another rank's.
#include <algorithm>

#include "tools/diagnose/evidence/holdings.hpp"
#include "tools/diagnose/findings/findings.hpp"
#include "tools/diagnose/thresholds.hpp"

namespace caulk::diagnose {

std::optional<Finding> find_stray_rank(const Run& run) {
  const trace::ProcessNotes& process = run.whole.process;
  // A rank that sees only one GPU calls its own 0.
  if (run.trace.device != 0 || process.local_rank == 0 ||
      process.visible_devices <= process.local_rank)
    return std::nullopt;
  const auto own = static_cast<int>(process.local_rank);
  const bool uses_its_own =
      std::ranges::count(run.whole.devices, own, &trace::DeviceTrace::device) > 0;
  // Ranks may share a GPU on purpose, but not to the point of failure while theirs is idle.
  if (!uses_its_own && run.failure == nullptr) return std::nullopt;

  const std::vector<Holding> places =
      holdings_by_place(run, [](const Allocation&) { return true; });
  const std::size_t bytes = run.live[run.focus];
  const bool is_from_checkpoint =
      ratio(need_at(run, Landmark::kLoadingCheckpoint), bytes) >= thresholds::kDecidingPart;
  if (places.empty() && run.failure == nullptr) return std::nullopt;
  const Holding largest = !places.empty() ? places.front()
                                          : Holding{place_of(run, run.failure->stack),
                                                    run.sites[run.failure->stack].site};
  Finding finding{.kind = Cause::kExternal,
                  .bytes = bytes,
                  .detail = StrayRank{process.local_rank, largest.place, is_from_checkpoint},
                  .allocated_at = largest.site,
                  .includes_request = true};
  finding.blame(names_of(run));
  return finding;
}

}  // namespace caulk::diagnose

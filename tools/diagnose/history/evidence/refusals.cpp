#include "tools/diagnose/history/evidence/refusals.hpp"

#include <algorithm>

#include "tools/diagnose/history/evidence/lifetimes.hpp"
#include "tools/diagnose/history/thresholds.hpp"
#include "tools/trace/pytorch_sizes.hpp"

namespace caulk::diagnose {
namespace {

// Sites may match if either is unknown.
bool may_be_same_function(Site first, Site second) {
  return first.empty() || second.empty() ||
         (first[0].file == second[0].file && first[0].function == second[0].function);
}

// Programs repeat a request after emptying the cache, and cuDNN falls back to a smaller workspace.
bool is_retry(const trace::Op& refused, const trace::Op& next, bool has_let_go,
              const Sites& sites) {
  const bool is_repeat =
      pytorch_sizes::rounded(next.size) == pytorch_sizes::rounded(refused.size) &&
      may_be_same_function(sites[next.stack].site, sites[refused.stack].site);
  const bool is_fallback =
      next.stack == refused.stack && refused.stack != trace::StackId::kNone && !has_let_go;
  return is_repeat || is_fallback;
}

}  // namespace

Refusals::Refusals(const trace::DeviceTrace& device, const Sites& sites) {
  const std::vector<trace::Op>& ops = device.ops;
  // Going backwards, what follows each refusal is already known.
  std::size_t next_block = kNever;
  std::size_t next_free = kNever;
  for (std::size_t moment = ops.size(); moment-- > 0;) {
    if (ops[moment].kind == Action::kAllocate) next_block = moment;
    if (ops[moment].kind == Action::kFree) next_free = moment;
    if (ops[moment].kind != Action::kOutOfMemory) continue;
    if (next_block - moment < thresholds::kFarthestRetry &&
        is_retry(ops[moment], ops[next_block], next_free < next_block, sites)) {
      ++retried;
    } else {
      failures.push_back(moment);
    }
  }
  std::ranges::reverse(failures);
}

}  // namespace caulk::diagnose

#include "allocator/recorder/stack_cache.hpp"

#include <algorithm>

namespace caulk::recorder {

std::optional<StackId> StackCache::find(std::span<const CallSite> sites) {
  auto [level, site] =
      std::mismatch(last_.begin(), last_.end(), sites.rbegin(), sites.rend(),
                    [](const Level& known, const CallSite& now) { return known.site == now; });
  last_.erase(level, last_.end());
  StackId stack = last_.empty() ? StackId::kEmpty : last_.back().stack;
  for (; site != sites.rend(); ++site) {
    const Meaning* const meaning = meaning_of(*site);
    if (meaning == nullptr && !hidden_.contains({site->code, site->offset})) return std::nullopt;
    if (meaning != nullptr && meaning->frame) stack = table_.extend(stack, *meaning->frame);
    last_.push_back({*site, stack});
  }
  return stack;
}

void StackCache::learn(CallSite site, const std::optional<Frame>& frame) {
  if (knows(site)) return;
  std::vector<Meaning>& meanings = codes_[site.code];
  meanings.insert(std::ranges::lower_bound(meanings, site.offset, {}, &Meaning::offset),
                  {site.offset, frame ? std::optional(table_.add_frame(*frame)) : std::nullopt});
}

void StackCache::forget(PyObject* code) {
  codes_.erase(code);
  last_.clear();
}

const StackCache::Meaning* StackCache::meaning_of(CallSite site) const {
  const auto code = codes_.find(site.code);
  if (code == codes_.end()) return nullptr;
  const auto found = std::ranges::lower_bound(code->second, site.offset, {}, &Meaning::offset);
  return found != code->second.end() && found->offset == site.offset ? &*found : nullptr;
}

}  // namespace caulk::recorder

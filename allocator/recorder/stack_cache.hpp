// Finds the stack that a list of call sites stands for, without touching any object of Python's.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "allocator/recorder/frame_walk.hpp"
#include "allocator/recorder/stack_table.hpp"

namespace caulk::recorder {

class StackCache {
 public:
  // `sites` are innermost first. Unset if one of them has not been learnt.
  std::optional<StackId> find(std::span<const CallSite> sites);

  bool knows(CallSite site) const { return meaning_of(site) != nullptr; }
  bool knows_code(PyObject* code) const { return codes_.contains(code); }
  // With no frame, the site is left out of stacks.
  void learn(CallSite site, const std::optional<Frame>& frame);
  // For a frame that the interpreter has made for itself. Its code must not be touched, since that
  // may be None, or in memory that cannot be written.
  void hide(CallSite site) { hidden_.emplace(site.code, site.offset); }
  // Call it before other code can get that address.
  void forget(PyObject* code);

  const Stacks& stacks() const { return table_.stacks(); }

 private:
  struct Meaning {
    std::intptr_t offset = 0;
    std::optional<FrameId> frame;
  };
  struct Level {
    CallSite site;
    StackId stack = StackId::kEmpty;
  };

  const Meaning* meaning_of(CallSite site) const;

  StackTable table_;
  // In the order of their offsets.
  absl::flat_hash_map<PyObject*, std::vector<Meaning>> codes_;
  absl::flat_hash_set<std::pair<PyObject*, std::intptr_t>> hidden_;
  // The last stack, outermost first. The next one mostly differs in only a few inner frames.
  std::vector<Level> last_;
};

}  // namespace caulk::recorder

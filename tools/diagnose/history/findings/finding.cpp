#include "tools/diagnose/history/findings/finding.hpp"

namespace caulk::diagnose {

void Finding::blame(Names names) {
  held_by = std::move(names);
  if (held_by.empty()) return;
  const trace::NamedHolder& holder = *held_by.front().holder;
  const trace::Frame frame{holder.kept_at.file, holder.function,
                           static_cast<std::uint32_t>(holder.kept_at.line)};
  if (frame.line > 0 && origin_of(frame).owner == Owner::kUser) kept_at = {frame};
}

}  // namespace caulk::diagnose

#include "caulk/verdict.hpp"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "caulk/sizes.hpp"
#include "caulk/types.hpp"

namespace caulk {
namespace {

std::size_t less(std::size_t bytes, std::size_t taken) { return bytes - std::min(bytes, taken); }

std::size_t idle_of(const Shortage& shortage) {
  return less(shortage.reserved, shortage.allocated);
}

std::size_t outside_of(const Shortage& shortage) {
  return less(less(shortage.device_total, shortage.device_free), shortage.reserved);
}

std::string explain_fragmentation(const Shortage& shortage) {
  if (shortage.during_capture) {
    return "Idle memory cannot be recovered during a graph capture; empty the cache before it.";
  }
  if (shortage.pinned_idle > shortage.split_idle) {
    return absl::StrCat(format_size(shortage.pinned_idle),
                        " is idle in graph or registered pools.");
  }
  return absl::StrCat(
      format_size(shortage.split_idle),
      " is idle between live blocks; backing=pages,page_size=2MiB strands the least.");
}

std::string explain(const Shortage& shortage) {
  switch (judge(shortage)) {
    case Verdict::kOversizedRequest: return "The request alone is larger than the card.";
    case Verdict::kLimit: return "The card has more memory than Caulk is allowed to use.";
    case Verdict::kFragmentation: return explain_fragmentation(shortage);
    case Verdict::kExternal:
      return absl::StrCat(format_size(outside_of(shortage)),
                          " is held outside this allocator, by other processes or libraries.");
    case Verdict::kUnexplained: return "The driver refused memory that it reports as free.";
    case Verdict::kTooLarge: break;
  }
  return "One moment cannot say why: it may be a leak, one large input, or a job that is too "
         "large. To find out, give caulk diagnose a recording, such as caulk run makes.";
}

// The name `too_large` would blame the job's size for every leak and spike.
std::string wording_of(Verdict verdict) {
  return std::string(verdict == Verdict::kTooLarge ? "the card is full" : name_of(verdict));
}

// Training libraries decide to retry by matching the opening words, so those are PyTorch's.
// `caulk explain` reads this text: see tools/logs/grammar.cpp.
std::string describe(const Shortage& shortage) {
  std::string text = absl::StrCat(
      "CUDA out of memory. Tried to allocate ", format_size(shortage.request), ". GPU ",
      shortage.device, " has ", format_size(shortage.device_free), " free of ",
      format_size(shortage.device_total), ". Caulk has reserved ", format_size(shortage.reserved),
      ", of which ", format_size(shortage.allocated), " is allocated.");
  if (shortage.limit != kUnlimited)
    absl::StrAppend(&text, " Its limit is ", format_size(shortage.limit), ".");
  if (shortage.headroom != 0)
    absl::StrAppend(&text, " Its headroom is ", format_size(shortage.headroom), ".");
  if (shortage.overflow_limit != 0) {
    absl::StrAppend(&text, " Its overflow is ", format_size(shortage.overflow_limit), ", with ",
                    format_size(shortage.overflow), " in use.");
  }
  absl::StrAppend(&text, "\nVerdict: ", wording_of(judge(shortage)), ". ", explain(shortage));
  const char* separator = "\nLargest holders: ";
  for (const Holder& holder : shortage.holders) {
    absl::StrAppend(&text, std::exchange(separator, ", "), holder.count, " x ",
                    format_size(holder.size));
  }
  return shortage.holders.empty() ? text : text + ".";
}

}  // namespace

Verdict judge(const Shortage& shortage) {
  const std::size_t card = shortage.device_total;
  if (shortage.request > card) return Verdict::kOversizedRequest;

  const std::size_t spent = less(shortage.reserved, shortage.on_loan);
  const std::size_t allowed =
      std::min(less(shortage.limit, spent), less(shortage.device_free, shortage.headroom));
  const std::size_t idle = idle_of(shortage);
  const std::size_t lacking = less(shortage.request, shortage.device_free);
  const std::size_t movable = less(less(idle, shortage.split_idle), shortage.pinned_idle);
  if (allowed < shortage.device_free && lacking <= movable) return Verdict::kLimit;

  // A request can fail with a little more than its size free: it is rounded up to a segment, and
  // the driver has needs of its own.
  constexpr std::size_t kRounding = 64 * kMiB;
  const std::size_t spare = less(shortage.device_free, shortage.request);
  if (spare >= std::clamp(card / 50, kRounding, 8 * kRounding)) return Verdict::kUnexplained;
  // Windows lets a program hold more than the card.
  if (shortage.allocated > card - shortage.request) return Verdict::kTooLarge;

  const std::size_t outside = outside_of(shortage);
  const bool is_external = outside >= 3 * kGiB / 2 && outside >= card / 10;
  const bool is_fragmented = spare < kRounding && lacking <= idle && idle >= card / 20;
  if (is_fragmented && !(is_external && outside > idle)) return Verdict::kFragmentation;
  return is_external ? Verdict::kExternal : Verdict::kTooLarge;
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 6> kNames = {
      "oversized_request", "limit", "fragmentation", "external", "unexplained", "too_large"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

OutOfMemory::OutOfMemory(const Shortage& shortage)
    : Error(ErrorCode::kOutOfMemory, describe(shortage)), shortage_(shortage) {}

}  // namespace caulk

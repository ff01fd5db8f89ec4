#include "caulk/error.hpp"

#include "absl/strings/str_cat.h"
#include "caulk/sizes.hpp"
#include "caulk/types.hpp"

namespace caulk {
namespace {

// Training libraries decide to retry by matching the opening words, so those are PyTorch's.
std::string describe(const Shortage& shortage) {
  std::string text = absl::StrCat(
      "CUDA out of memory. Tried to allocate ", format_size(shortage.request), ". GPU ",
      shortage.device, " has ", format_size(shortage.device_free), " free of ",
      format_size(shortage.device_total), ". Caulk has reserved ", format_size(shortage.reserved),
      ", of which ", format_size(shortage.allocated), " is allocated and ",
      format_size(shortage.split_idle), " is idle between live blocks.");
  if (shortage.limit != kUnlimited) {
    absl::StrAppend(&text, " The limit option allows ", format_size(shortage.limit), ".");
  }
  if (shortage.headroom != 0) {
    absl::StrAppend(&text, " The headroom option keeps ", format_size(shortage.headroom), " free.");
  }
  if (shortage.during_capture) {
    absl::StrAppend(&text, " Idle memory cannot be recovered during a graph capture.");
  }
  return text;
}

}  // namespace

OutOfMemory::OutOfMemory(const Shortage& shortage)
    : Error(ErrorCode::kOutOfMemory, describe(shortage)), shortage_(shortage) {}

}  // namespace caulk

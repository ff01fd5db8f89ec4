// The allocator that a trace was recorded under, read once from the name of its policy.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "caulk/error.hpp"
#include "caulk/options.hpp"
#include "tools/trace/pytorch_sizes.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {

class AllocatorProfile {
 public:
  // `policy` is `family[:settings]`, as `--policy` takes it. Throws `Error` for bad options.
  explicit AllocatorProfile(std::string_view policy) {
    const std::string_view family = policy.substr(0, policy.find(':'));
    if (family == "pytorch") family_ = Family::kPyTorch;
    if (family != "caulk") return;
    family_ = Family::kCaulk;
    try {
      options_ = Options::parse(policy.substr(std::min(policy.size(), family.size() + 1)));
    } catch (const Error& error) {
      reject("in the policy that the file was recorded under: {}", error.what());
    }
  }

  bool is_pytorch() const { return family_ == Family::kPyTorch; }
  bool is_caulk() const { return family_ == Family::kCaulk; }

  // A large block takes in a rest of its segment that is too small to split off.
  bool rounds_to_segment() const { return is_pytorch(); }

  // The size of the pages under large blocks.
  std::size_t page_size() const {
    // Pages that are cut to fit have no one size, and a trace does not show their edges.
    constexpr std::size_t kUsualCutPage = 8 * kMiB;
    if (!is_caulk()) return pytorch_sizes::kLargeSegment;
    return options_.page_size != 0 ? options_.page_size : kUsualCutPage;
  }

  // An option may be a share of the card, so its bytes depend on the card's size.
  std::size_t limit(std::size_t card) const { return options_.limit.of(card); }
  std::size_t headroom(std::size_t card) const { return options_.headroom.of(card); }
  bool may_overflow() const { return options_.overflow != Amount{}; }

  // Caulk with the recorded options, if it was Caulk, but with this much overflow.
  std::string caulk_with_overflow(std::size_t bytes) const {
    Options options = options_;
    options.overflow = {.bytes = bytes};
    return "caulk:" + options.to_string();
  }

 private:
  enum class Family : std::uint8_t { kPyTorch, kCaulk, kOther };

  Family family_ = Family::kOther;
  Options options_;
};

}  // namespace caulk::trace

// Kernels read and write blocks that begin on the card and end in host memory.
#include <fmt/format.h>

#include "caulk/sizes.hpp"
#include "tools/gpu_check/rig.hpp"

namespace caulk::gpu_check {
namespace {

// Far more than any GPU's cache.
constexpr std::size_t kHalf = 128 * kMiB;

double microseconds_to_read(const Rig& rig, const Patterned& block) {
  gpu()->synchronize();
  return microseconds_for([&] {
    rig.check(block);
    gpu()->synchronize();
  });
}

}  // namespace

CheckResult overflow_across_the_seam() {
  need_free(3 * kHalf);
  Rig rig(2);
  // A limit stands in for a full card.
  const auto allocator =
      rig.make_allocator(fmt::format("limit={},overflow={}", 3 * kHalf, 2 * kHalf));
  allocator->set_overflow_hooks({.say = nullptr});
  if (const BackingInfo backing = allocator->backing(); backing.overflow == 0)
    throw Skipped("Caulk would go on without it: " + backing.no_overflow_reason);

  const Patterned on_card = rig.allocate(*allocator, 2 * kHalf, rig.stream(0));
  double across_us = 0;
  std::size_t on_host = 0;
  // The second block gets the first one's host pages, at other addresses and on another stream.
  for (const std::size_t stream : {0U, 1U}) {
    const Patterned across = rig.allocate(*allocator, 2 * kHalf, rig.stream(stream));
    on_host = allocator->stats().overflow.current;
    require(on_host > 0 && on_host < across.size, "the block does not lie across the seam");
    across_us = microseconds_to_read(rig, across);
    rig.check_and_free(*allocator, across);
  }
  const double card_us = microseconds_to_read(rig, on_card);
  rig.check_and_free(*allocator, on_card);
  rig.require_intact();
  return {
      fmt::format(
          "a kernel reads {} aright with {} on the host, in {:.0f} us against {:.0f} on the card",
          format_size(2 * kHalf), format_size(on_host), across_us, card_us),
      {{"on_host", on_host}, {"across_us", across_us}, {"card_us", card_us}}};
}

}  // namespace caulk::gpu_check

#include "allocator/core/blocks/footprint.hpp"

#include <gtest/gtest.h>

#include <memory>

namespace caulk::core {
namespace {

TEST(Footprint, ASpanIsTouchedFromEndToEndUntilItIsRemoved) {
  // The spans cross a word, a leaf and a branch, and the last is near the top of all addresses.
  for (const Address middle :
       {Address{128 * kMiB}, Address{kTiB}, Address{4096 * kTiB}, Address{0} - 300 * kGiB}) {
    const auto footprint = std::make_unique<Footprint>();
    const Extent span{middle - 6 * kMiB, middle + 200 * kGiB};
    footprint->add(span);
    EXPECT_FALSE(footprint->touches(span.begin - 1) || footprint->touches(span.end));
    for (Address each = span.begin; each < span.end; each = each + 2 * kMiB)
      ASSERT_TRUE(footprint->touches(each) && footprint->touches(each + (2 * kMiB - 1)));
    footprint->remove(span);
    for (Address each = span.begin; each < span.end; each = each + 2 * kMiB)
      ASSERT_FALSE(footprint->touches(each));
  }
}

TEST(Footprint, ASpanOutlastsNeighboursThatSharedItsGrains) {
  const auto footprint = std::make_unique<Footprint>();
  const auto span_at = [](std::size_t mib) {
    return Extent{Address{mib * kMiB}, Address{(mib + 4) * kMiB}};
  };
  for (const std::size_t mib : {1U, 5U, 9U}) footprint->add(span_at(mib));
  for (const std::size_t mib : {1U, 9U}) footprint->remove(span_at(mib));
  EXPECT_TRUE(footprint->touches(span_at(5).begin) && footprint->touches(span_at(5).end - 1));
  EXPECT_FALSE(footprint->touches(Address{3 * kMiB}));
}

}  // namespace
}  // namespace caulk::core

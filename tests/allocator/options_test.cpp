#include "caulk/sizes.hpp"
#include "tests/allocator/program.hpp"

namespace caulk::testing {
namespace {

TEST(Sizes, AreReadInEverySpelling) {
  for (const char* text : {"8GiB", "8 GiB", "8GB", "8g", " 8192MiB ", "8.0gb", "8589934592"}) {
    EXPECT_EQ(parse_size(text), 8 * kGiB) << text;
  }
  for (const char* text : {"", "GiB", "-1", "1.5", "8 gigs", "1,5GiB", "1e3", "1..2M", "17EiB",
                           "99999999999999999999"}) {
    EXPECT_THROW(parse_size(text), Error) << text;
  }
}

TEST(Sizes, AreWrittenWithThreeOrFourDigits) {
  EXPECT_EQ(format_size(512), "512 B");
  EXPECT_EQ(format_size(134951731), "128.7 MiB");
  EXPECT_EQ(format_size(4520453079), "4.21 GiB");
  EXPECT_EQ(format_size(kUnlimited), "16.00 EiB");
}

TEST(Options, ReadEveryKeyAndWriteItBack) {
  const Options options = Options::parse(
      " backing=segments, "
      "max_split_size=128MiB,divisions=4,gc_threshold=80%,limit=90%,headroom=1GiB,"
      "page_size=4MiB,max_slack=0.01,");
  const Options expected{.backing = BackingKind::kSegments,
                         .max_split_size = 128 * kMiB,
                         .divisions = 4,
                         .gc_threshold = 0.8,
                         .limit = {.share = 0.9},
                         .headroom = {.bytes = kGiB},
                         .page_size = 4 * kMiB,
                         .max_slack = 0.01};
  EXPECT_EQ(options, expected);
  EXPECT_EQ(Options::parse(options.to_string()), expected);
  EXPECT_EQ(Options::parse("").to_string(), "backing=pages");
}

TEST(Options, NoSlackSetIsNotTheSameAsUnlimitedSlack) {
  EXPECT_EQ(Options::parse("max_slack=auto"), Options());
  const Options unlimited = Options::parse("max_slack=unlimited");
  EXPECT_EQ(unlimited.max_slack, kUnlimitedSlack);
  EXPECT_EQ(Options::parse(unlimited.to_string()), unlimited);
}

TEST(Options, ABadOneIsNamed) {
  for (const std::string text :
       {"colour=red", "backing=heap", "max_split_size=128", "divisions=3", "divisions=-1",
        "gc_threshold=80", "gc_threshold=nan", "limit=0", "limit=0%", "limit=-5%", "headroom=100%",
        "page_size=3MiB", "page_size=1MiB", "max_slack=-1%", "limit", "limit=1G,limit=2G"}) {
    EXPECT_THAT([&] { Options::parse(text); },
                throws(ErrorCode::kInvalidOption, text.substr(0, text.find('='))))
        << text;
  }
  EXPECT_THAT([] { const Allocator allocator(SimulatedDevice::create(), {.divisions = 3}); },
              throws(ErrorCode::kInvalidOption, "divisions"));
}

}  // namespace
}  // namespace caulk::testing

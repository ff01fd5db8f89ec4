#include "allocator/device/sim/last_users.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace caulk::sim {
namespace {

// Beside a table with the last user of each byte. The streams take turns of any length, so that
// short, long and full backlogs all occur.
TEST(LastUsers, AgreesWithATableOfEveryByte) {
  constexpr std::size_t kBytes = 3000;
  Rules rules;
  Timeline::Shared machine;
  Timeline timeline(machine, 0, 1, rules);
  const std::array streams = {timeline.open({}), timeline.open(Stream::from_handle(0x100))};
  LastUsers users(timeline);
  std::vector<Work> table(kBytes);
  std::mt19937_64 random(1);  // NOLINT(cert-*): the same run every time.

  for (std::size_t turn = 0; turn < 36; ++turn) {
    const StreamId own = streams.at(turn % 2);
    const StreamId other = streams.at(1 - turn % 2);
    const std::size_t uses = std::size_t{1} << turn / 2;
    const Event event = timeline.create_event();
    for (std::size_t i = 0; i < uses; ++i) {
      // Later uses keep to ever fewer bytes, so that earlier ones stay visible.
      const std::size_t begin = random() % (1 + (kBytes - 40) * (uses - i) / uses);
      const sim::PhysicalRun run{begin, begin + 1 + random() % 39};
      WorkSet work;
      work.add(timeline.launch(own));
      users.set(run, work);
      std::fill(&table[run.begin], &table[run.end], *work.begin());
      if (i == uses / 2) timeline.record(event, own);
    }
    timeline.order_after(other, event);
    for (std::size_t byte = 0; byte < kBytes; ++byte) {
      WorkSet last;
      last.add(table[byte]);
      ASSERT_EQ(users.come_before({byte, byte + 1}, other), timeline.is_ordered_after(other, last))
          << "byte " << byte << " in turn " << turn;
    }
  }
}

}  // namespace
}  // namespace caulk::sim

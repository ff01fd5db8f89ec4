// `explain` reads the text of real refusals, and must agree with the allocator that wrote it.
#include <map>
#include <string>

#include "caulk/sizes.hpp"
#include "tests/allocator/program.hpp"
#include "tests/explain/text_input.hpp"
#include "tools/diagnose/moment/messages/explanation.hpp"
#include "tools/report/explanation/writer.hpp"

namespace caulk::testing {
namespace {

using diagnose::Explanation;
using logs::Field;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::size_t kCard = 16 * kGiB;

Shortage refusal(Program& program, std::size_t request) {
  try {
    program.allocate(request);
  } catch (const OutOfMemory& error) {
    return error.shortage();
  }
  ADD_FAILURE() << "the request was served";
  return {};
}

Shortage refusal_after(const std::string& options, std::size_t held, std::size_t request) {
  Program program(options, kCard);
  program.allocate(held);
  return refusal(program, request);
}

Shortage stranded_between_blocks() {
  Program program("page_size=64MiB", kCard);
  std::vector<Address> holes;
  for (int pair = 0; pair < 480; ++pair) {
    program.allocate(12 * kMiB);
    holes.push_back(program.allocate(20 * kMiB));
  }
  for (const Address hole : holes) program.free(hole);
  return refusal(program, 2 * kGiB);
}

Shortage stranded_in_a_pool() {
  Program program("", kCard);
  program.free(program.allocate(12 * kGiB, {}, program.allocator.create_pool(PoolKind::kGraph)));
  return refusal(program, 6 * kGiB);
}

Shortage beside_another_allocator() {
  Program program("", kCard);
  Allocator other(program.device, Options());
  EXPECT_NE(other.allocate(10 * kGiB, {}), nullptr);
  return refusal(program, 8 * kGiB);
}

struct Case {
  Verdict verdict{};
  Shortage shortage;
};

const std::map<std::string, Case>& cases() {
  // Only a faulty driver does this.
  static const Shortage though_free{.request = kGiB, .device_free = kCard, .device_total = kCard};
  static const std::map<std::string, Case> all = {
      {"oversized", {Verdict::kOversizedRequest, refusal_after("", kMiB, 17 * kGiB)}},
      {"limit", {Verdict::kLimit, refusal_after("limit=4GiB", 3 * kGiB, 2 * kGiB)}},
      {"limit, by rounding",
       {Verdict::kLimit, refusal_after("limit=100MiB,page_size=64MiB", 64 * kMiB, 2 * kMiB)}},
      {"headroom", {Verdict::kLimit, refusal_after("headroom=12GiB", 3 * kGiB, 2 * kGiB)}},
      {"both", {Verdict::kLimit, refusal_after("limit=4GiB,headroom=10GiB", 3 * kGiB, 5 * kGiB)}},
      {"between blocks", {Verdict::kFragmentation, stranded_between_blocks()}},
      {"in a pool", {Verdict::kFragmentation, stranded_in_a_pool()}},
      {"external", {Verdict::kExternal, beside_another_allocator()}},
      {"unexplained", {Verdict::kUnexplained, though_free}},
      {"full", {Verdict::kTooLarge, refusal_after("", 15 * kGiB, 2 * kGiB)}},
      {"full, under a cap",
       {Verdict::kTooLarge, refusal_after("limit=15GiB,headroom=512MiB", 14 * kGiB, 3 * kGiB)}},
  };
  return all;
}

std::string text_of(const Shortage& shortage) { return OutOfMemory(shortage).what(); }

Explanation explained(const std::string& text) {
  const trace::Meter meter;
  TextInput input(text, meter);
  const std::vector<Explanation> found = diagnose::explain_log(input);
  EXPECT_EQ(found.size(), 1);
  return found.front();
}

std::vector<std::string> advice_on(const Shortage& shortage) {
  return report::explanation::answer_to(explained(text_of(shortage))).advice;
}

TEST(OwnError, GetsTheAllocatorsVerdictInEachWording) {
  for (const auto& [name, each] : cases()) {
    EXPECT_EQ(judge(each.shortage), each.verdict) << name;
    const std::string text = text_of(each.shortage);
    const std::string first_line = text.substr(0, text.find('\n'));
    for (const std::string& wording : {text, first_line})
      EXPECT_EQ(name_of(explained(wording).verdict), name_of(each.verdict)) << wording;
  }
}

TEST(OwnError, GivesAllItsFigures) {
  for (const auto& [name, each] : cases()) {
    const Shortage& shortage = each.shortage;
    const logs::Message message = explained(text_of(shortage)).message;
    EXPECT_EQ(message[Field::kDevice], 0) << name;
    for (const auto& [field, stated] : {std::pair(Field::kRequested, shortage.request),
                                        {Field::kFree, shortage.device_free},
                                        {Field::kTotal, shortage.device_total},
                                        {Field::kReserved, shortage.reserved},
                                        {Field::kAllocated, shortage.allocated},
                                        {Field::kHeadroom, shortage.headroom}}) {
      EXPECT_EQ(format_size(message.or_zero(field)), format_size(stated)) << name;
    }
    EXPECT_EQ(message[Field::kAllowed].value_or(kUnlimited), shortage.limit) << name;
  }
}

TEST(OwnError, KeepsAVerdictThatItsRoundedFiguresWouldChange) {
  const Shortage barely_oversized{
      .request = kCard + 1, .device_free = kCard, .device_total = kCard};
  EXPECT_EQ(name_of(explained(text_of(barely_oversized)).verdict), "oversized_request");

  // The request is just more than the idle memory, which would otherwise have made room.
  const Shortage barely_full{.request = 4 * kGiB + 1,
                             .allocated = 12 * kGiB,
                             .reserved = kCard,
                             .split_idle = 4 * kGiB,
                             .device_total = kCard};
  EXPECT_EQ(name_of(explained(text_of(barely_full)).verdict), "too_large");
}

TEST(OwnError, IsAdvisedToLiftEachCapThatRefusedIt) {
  EXPECT_THAT(advice_on(cases().at("limit, by rounding").shortage),
              ElementsAre(HasSubstr("limit to 130.0 MiB or more")));
  EXPECT_THAT(advice_on(cases().at("headroom").shortage),
              ElementsAre(HasSubstr("headroom to at most 10.94 GiB")));
  EXPECT_THAT(
      advice_on(cases().at("both").shortage),
      ElementsAre(HasSubstr("limit to 8.06 GiB"), HasSubstr("headroom to at most 7.94 GiB")));

  Program following_the_advice("limit=8.06GiB,headroom=7.94GiB", kCard);
  following_the_advice.allocate(3 * kGiB);
  EXPECT_NO_THROW(following_the_advice.allocate(5 * kGiB));
}

TEST(OwnError, IsAdvisedOnCaulksCacheAndNotOnPyTorchs) {
  Shortage stranded = cases().at("between blocks").shortage;
  EXPECT_THAT(advice_on(stranded), ElementsAre(HasSubstr("page_size=2MiB")));
  EXPECT_THAT(advice_on(cases().at("in a pool").shortage), ElementsAre(HasSubstr("share a pool")));
  stranded.during_capture = true;
  EXPECT_THAT(advice_on(stranded), ElementsAre(HasSubstr("before the capture")));
}

}  // namespace
}  // namespace caulk::testing

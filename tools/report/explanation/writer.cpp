#include "tools/report/explanation/writer.hpp"

namespace caulk::report::explanation {
namespace {

void add_phase_advice(const Explanation& moment, std::vector<std::string>& advice) {
  const std::string_view text = advice_on_phase(moment);
  if (text.empty() || moment.message.form == Form::kNotice) return;
  // Fragmentation, a cap and another process have their own fix, wherever they strike.
  const bool comes_first =
      moment.verdict == Cause::kTooLarge || moment.verdict == Cause::kUnknown ||
      moment.verdict == Cause::kOversizedRequest || moment.verdict == Cause::kLeak;
  advice.emplace(comes_first ? advice.begin() : advice.end(), text);
}

}  // namespace

Answer answer_to(const Explanation& moment) {
  Answer answer;
  draw_card(moment, answer);
  std::visit([&](const auto& finding) { write(finding, moment, answer); }, moment.finding);
  add_phase_advice(moment, answer.advice);
  answer.limits = limits_of(moment);
  return answer;
}

void add_remedy(const Explanation& moment, Answer& answer) {
  if (row_of(moment.phase).keeps_remedy) answer.advice.push_back(general_remedy(moment));
}

std::string gpu_of(const Message& message) {
  return message.has(Field::kDevice) ? fmt::format("GPU {}", message.or_zero(Field::kDevice))
                                     : "The GPU";
}

std::string_view cache_of(const Message& message) {
  return message.form == Form::kCaulk ? "Caulk's cache" : "PyTorch's cache";
}

std::vector<std::string> sources_of(const Explanation& explanation) {
  std::vector<std::string> names;
  names.reserve(explanation.sources.size());
  for (const auto [kind, number] : explanation.sources) {
    names.push_back(
        fmt::format("{} {}", kind == logs::Source::Kind::kRank ? "rank" : "process", number));
  }
  return names;
}

}  // namespace caulk::report::explanation

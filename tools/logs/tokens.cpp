// Finds the rules of the grammar in compacted text.
#include <re2/set.h>

#include <algorithm>
#include <array>
#include <deque>
#include <numeric>

#include "tools/logs/compact.hpp"
#include "tools/logs/grammar.hpp"

namespace caulk::logs {
namespace {

class Expressions {
 public:
  Expressions() : together_(expression_options(), RE2::UNANCHORED) {
    for (const Rule& rule : rules()) {
      const std::string expression = expression_of(rule.pattern);
      each_.emplace_back(expression, RE2::Latin1);
      together_.Add(expression, nullptr);
    }
    together_.Compile();
  }

  const RE2& operator[](std::size_t index) const { return each_.at(index); }

  // One pass shows the few that are worth a pass of their own.
  std::vector<int> found_in(const std::string& text) const {
    std::vector<int> found;
    RE2::Set::ErrorInfo error{};
    if (!together_.Match(text, &found, &error) && error.kind != RE2::Set::kNoError) {
      found.resize(each_.size());
      std::iota(found.begin(), found.end(), 0);
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  std::deque<RE2> each_;
  RE2::Set together_;
};

}  // namespace

std::vector<Token> tokens_in(const std::string& text) {
  static const Expressions expressions;
  std::vector<Token> tokens;
  for (const int found : expressions.found_in(text)) {
    const auto index = static_cast<std::size_t>(found);
    std::array<re2::StringPiece, 3> groups;
    for (std::size_t at = 0;
         expressions[index].Match(text, at, text.size(), RE2::UNANCHORED, groups.data(), 3);) {
      const auto begin = static_cast<std::size_t>(groups[0].data() - text.data());
      at = begin + groups[0].size();
      tokens.push_back(
          {begin, at, &rules()[index], std::string(groups[1]), std::string(groups[2])});
    }
  }
  std::ranges::stable_sort(tokens, {}, &Token::begin);
  return tokens;
}

}  // namespace caulk::logs

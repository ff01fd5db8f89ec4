#include "tools/trace/privacy/public_text.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <public_words.hpp>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace caulk::trace {
namespace {

// Enough to number a layer or a GPU, and too few for a person's id.
constexpr int kMostDigitsInKey = 2;
// Enough for a dimension or a vocabulary, and too few for a telephone or an account.
constexpr int kMostDigits = 6;
// A long number with at most this many digits besides its zeros is a round one, such as 25_000_000.
constexpr int kMostDigitsIfRound = 2;

bool has_form(std::string_view text, const RE2& form) {
  return RE2::FullMatch({text.data(), text.size()}, form);
}

bool has_listed_words(std::string_view text) {
  static const absl::flat_hash_set<std::string> listed =
      absl::StrSplit(kPublicWords, absl::ByAnyChar(" \n"));
  static const RE2 letters("([a-z]+)");
  const std::string lower = absl::AsciiStrToLower({text.data(), text.size()});
  re2::StringPiece rest(lower);
  for (std::string word; RE2::FindAndConsume(&rest, letters, &word);) {
    if (!listed.contains(word)) return false;
  }
  return true;
}

}  // namespace

bool is_public_key(std::string_view key) {
  static const RE2 form("[A-Za-z0-9_./ -]*");
  return has_form(key, form) &&
         std::ranges::count_if(key, absl::ascii_isdigit) <= kMostDigitsInKey &&
         has_listed_words(key);
}

bool is_public_string(std::string_view text) {
  // A weak password is a common word too, so the list does not apply to an argument.
  static const RE2 form("(cpu|cuda(:[0-9]{1,2})?|meta|mean|sum|none)?");
  return has_form(text, form);
}

bool is_public_number(std::string_view literal) {
  // Letters count as digits, since they may be hexadecimal.
  const auto digits = std::ranges::count_if(literal, absl::ascii_isalnum);
  return digits <= kMostDigits || digits - std::ranges::count(literal, '0') <= kMostDigitsIfRound;
}

std::string public_annotation(std::string_view text) {
  // PyTorch's annotations that mark steps. They hold only the names of classes, and a count.
  static const RE2 pytorchs(
      R"((Optimizer\.\w+|enumerate\(DataLoader\))#\w+\.\w+|ProfilerStep#\d+)");
  static const RE2 plain("[ -~…]*");
  static const RE2 number("[0-9]+");
  if (has_form(text, pytorchs)) return std::string(text);
  if (!has_form(text, plain) || !has_listed_words(text)) return "";
  std::string shown(text);
  RE2::GlobalReplace(&shown, number, {kPlaceholder.data(), kPlaceholder.size()});
  return shown;
}

}  // namespace caulk::trace

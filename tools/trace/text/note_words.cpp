#include "tools/trace/text/note_words.hpp"

#include <fmt/ranges.h>

#include <optional>
#include <vector>

#include "absl/strings/str_split.h"
#include "tools/trace/note_fields.hpp"
#include "tools/trace/printable.hpp"

namespace caulk::trace {
namespace {

// `key` is for the error.
void parse_note(const std::string& key, std::string_view word, bool& flag) {
  if (word != "true" && word != "false") reject("{} is true or false, not {}", key, excerpt(word));
  flag = word == "true";
}

void parse_note(const std::string& /*key*/, std::string_view word, std::size_t& number) {
  const std::optional<std::uint64_t> plain = as_number(word);
  // A simulated device with no capacity reports any size at all.
  number = std::min(plain ? *plain : parse_size(word), kLargestNumber);
}

void parse_note(const std::string& /*key*/, std::string_view word, std::string& text) {
  text = printable_within(from_word(word), kLongestNote);
}

void parse_note(const std::string& key, std::string_view word, Worded auto& value) {
  set_from_word(key, word, value);
}

void parse_note(const std::string& key, std::string_view word, std::vector<std::size_t>& numbers) {
  for (const absl::string_view part : absl::StrSplit(std::string(word), ','))
    numbers.push_back(LineWords::bounded(to_number({part.data(), part.size()}, key.c_str())));
}

template <typename T>
void parse_note(const std::string& key, std::string_view word, std::optional<T>& value) {
  parse_note(key, word, value.emplace());
}

std::string spell_note(bool flag) { return flag ? "true" : "false"; }
std::string spell_note(std::size_t number) { return std::to_string(number); }
std::string spell_note(const std::string& text) { return to_word(text); }
std::string spell_note(Worded auto value) { return std::string(word_of(value)); }

std::string spell_note(const std::vector<std::size_t>& numbers) {
  return fmt::format("{}", fmt::join(numbers, ","));
}

template <typename T>
std::string spell_note(const std::optional<T>& value) {
  return spell_note(value.value());
}

template <typename Notes>
void take_note_words(LineWords& line, const std::string& prefix, Notes& notes) {
  for_each_field(notes, [&]<typename Field>(std::string_view name, Field& field) {
    const std::string key = prefix + std::string(name);
    if constexpr (std::is_same_v<Field, SourceLine>) {
      take_note_words(line, key + ".", field);
    } else if (const std::optional<std::string_view> word = line.word_field(key + "=")) {
      parse_note(key, *word, field);
    }
  });
}

template <typename Notes>
void append_note_words(const Notes& notes, const std::string& prefix, std::string& words) {
  for_each_set_field(notes, [&]<typename Field>(std::string_view name, const Field& field) {
    const std::string key = prefix + std::string(name);
    if constexpr (std::is_same_v<Field, SourceLine>) {
      append_note_words(field, key + ".", words);
    } else {
      words += fmt::format(" {}={}", key, spell_note(field));
    }
  });
}

}  // namespace

template <typename Notes>
Notes notes_from_words(LineWords& line) {
  Notes notes;
  take_note_words(line, "", notes);
  line.finish();
  return notes;
}

template <typename Notes>
std::string notes_as_words(const Notes& notes) {
  std::string words;
  append_note_words(notes, "", words);
  return words;
}

template ProcessNotes notes_from_words(LineWords&);
template ProgramNotes notes_from_words(LineWords&);
template NamedHolder notes_from_words(LineWords&);
template StepLevels notes_from_words(LineWords&);
template Shortage notes_from_words(LineWords&);
// The allocator's encoder writes a shortage.
template std::string notes_as_words(const ProcessNotes&);
template std::string notes_as_words(const ProgramNotes&);
template std::string notes_as_words(const NamedHolder&);
template std::string notes_as_words(const StepLevels&);

}  // namespace caulk::trace

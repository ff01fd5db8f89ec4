// Goes through the fields of the notes by their keys, for the readers and writers of both formats.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "allocator/history/events.hpp"
#include "caulk/error.hpp"
#include "tools/trace/notes.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {

template <typename Notes, int kLine>
void visit_field_on_line(auto& visit, auto&... notes) {
  using Line = DeclaredOnLine<kLine>;
  if constexpr (requires { Notes::visit_field(Line(), visit, notes...); })
    Notes::visit_field(Line(), visit, notes...);
}

template <typename Notes, int... kLines>
void visit_fields_on_lines(std::integer_sequence<int, kLines...> /*lines*/, auto& visit,
                           auto&... notes) {
  (visit_field_on_line<Notes, kLines>(visit, notes...), ...);
}

// Calls `visit(key, field...)` for each field of `Notes`, with that field of each of `notes`.
template <typename Notes>
void visit_fields(auto visit, auto&... notes) {
  // The allocator writes shortages too, so their keys are in its table.
  if constexpr (std::is_same_v<Notes, Shortage>) {
    for (const events::ShortageFigure& figure : events::kShortageFigures)
      visit(figure.key, notes.*figure.member...);
    visit(events::kDuringCaptureKey, notes.during_capture...);
  } else {
    visit_fields_on_lines<Notes>(std::make_integer_sequence<int, kLinesOfNotes>(), visit, notes...);
  }
}

// Calls `visit(key, field)` for each field.
template <typename Notes>
void for_each_field(Notes& notes, auto visit) {
  visit_fields<Notes>(visit, notes);
}

// Calls `visit(key, field)` for each field that differs from its default. A file needs no others.
template <typename Notes>
void for_each_set_field(const Notes& notes, auto visit) {
  static const Notes defaults{};
  visit_fields<Notes>(
      [&](std::string_view key, const auto& field, const auto& its_default) {
        if (field != its_default) visit(key, field);
      },
      notes, defaults);
}

constexpr const auto& words_for(Through /*any*/) { return kThroughWords; }
constexpr const auto& words_for(HolderKind /*any*/) { return kHolderKindWords; }
constexpr const auto& words_for(StoreForm /*any*/) { return kStoreFormWords; }
constexpr const auto& words_for(Occasion /*any*/) { return kOccasionWords; }
constexpr const auto& words_for(PoolKind /*any*/) { return events::kPoolKindWords; }

template <typename T>
concept Worded = std::is_enum_v<T>;

std::string_view word_of(Worded auto value) {
  return words_for(value).at(static_cast<std::size_t>(value));
}

// Throws `Error`, naming `key`, for a word that is not in the enum's list.
template <Worded Enum>
void set_from_word(std::string_view key, std::string_view word, Enum& value) {
  const auto& words = words_for(value);
  const auto found = std::ranges::find(words, word);
  if (found == words.end())
    reject("'{}' is {}, which is none of {}", key, excerpt(word), fmt::join(words, ", "));
  value = static_cast<Enum>(found - words.begin());
}

}  // namespace caulk::trace

// The key of each field of the notes. The readers and writers of both formats work from these
// tables, so a new field needs only its row.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "allocator/history/events.hpp"
#include "caulk/error.hpp"
#include "tools/trace/notes.hpp"

namespace caulk::trace {

template <typename Notes, typename Value>
struct NoteField {
  constexpr NoteField(std::string_view its_key, Value Notes::*its_member)
      : key(its_key), member(its_member) {}

  std::string_view key;
  Value Notes::*member;
};

constexpr auto fields_of(const SourceLine& /*notes*/) {
  return std::tuple(NoteField("file", &SourceLine::file), NoteField("line", &SourceLine::line),
                    NoteField("text", &SourceLine::text));
}

constexpr auto fields_of(const NamedHolder& /*notes*/) {
  return std::tuple{
      NoteField("name", &NamedHolder::name),
      NoteField("function", &NamedHolder::function),
      NoteField("through", &NamedHolder::through),
      NoteField("kind", &NamedHolder::kind),
      NoteField("shape", &NamedHolder::shape),
      NoteField("dtype", &NamedHolder::dtype),
      NoteField("module", &NamedHolder::module),
      NoteField("kept_at", &NamedHolder::kept_at),
      NoteField("form", &NamedHolder::form),
      NoteField("target", &NamedHolder::target),
      NoteField("value", &NamedHolder::value),
      NoteField("reaches_backward", &NamedHolder::reaches_backward),
      NoteField("dead_variable", &NamedHolder::dead_variable),
      NoteField("last_used_at", &NamedHolder::last_used_at),
  };
}

constexpr auto fields_of(const ProcessNotes& /*notes*/) {
  return std::tuple{
      NoteField("id", &ProcessNotes::id),
      NoteField("order", &ProcessNotes::order),
      NoteField("occasion", &ProcessNotes::occasion),
      NoteField("local_rank", &ProcessNotes::local_rank),
      NoteField("local_ranks", &ProcessNotes::local_ranks),
      NoteField("visible_devices", &ProcessNotes::visible_devices),
      NoteField("failures", &ProcessNotes::failures),
      NoteField("rescues", &ProcessNotes::rescues),
      NoteField("optimizer_steps", &ProcessNotes::optimizer_steps),
      NoteField("are_names_partial", &ProcessNotes::are_names_partial),
      NoteField("are_attributes_from_code", &ProcessNotes::are_attributes_from_code),
      NoteField("simulated_card", &ProcessNotes::simulated_card),
  };
}

constexpr auto fields_of(const ProgramNotes& /*notes*/) {
  return std::tuple{
      NoteField("optimizer", &ProgramNotes::optimizer),
      NoteField("trained_bytes", &ProgramNotes::trained_bytes),
      NoteField("optimizer_state_bytes", &ProgramNotes::optimizer_state_bytes),
      NoteField("uses_autocast", &ProgramNotes::uses_autocast),
      NoteField("is_grad_enabled", &ProgramNotes::is_grad_enabled),
      NoteField("is_module_training", &ProgramNotes::is_module_training),
      NoteField("untrained_module", &ProgramNotes::untrained_module),
      NoteField("source_has_backward", &ProgramNotes::source_has_backward),
  };
}

// The allocator writes shortages too, so their keys are in its table.
constexpr auto fields_of(const Shortage& /*notes*/) {
  return std::tuple_cat(events::kShortageFigures, std::tuple(NoteField(events::kDuringCaptureKey,
                                                                       &Shortage::during_capture)));
}

// Calls `visit(key, field)` for each field.
template <typename Notes, typename Visit>
void for_each_field(Notes& notes, Visit visit) {
  std::apply([&](auto... field) { (visit(field.key, notes.*field.member), ...); },
             fields_of(notes));
}

// The same for just those that differ from their defaults, which are all that a file needs.
template <typename Notes, typename Visit>
void for_each_set_field(const Notes& notes, Visit visit) {
  static const Notes defaults{};
  const auto visit_if_set = [&](auto field) {
    if (notes.*field.member != defaults.*field.member) visit(field.key, notes.*field.member);
  };
  std::apply([&](auto... field) { (visit_if_set(field), ...); }, fields_of(notes));
}

constexpr const auto& words_for(Through /*any*/) { return kThroughWords; }
constexpr const auto& words_for(HolderKind /*any*/) { return kHolderKindWords; }
constexpr const auto& words_for(StoreForm /*any*/) { return kStoreFormWords; }
constexpr const auto& words_for(Occasion /*any*/) { return kOccasionWords; }

template <typename T>
concept Worded = std::is_enum_v<T>;

std::string_view word_of(Worded auto value) {
  return words_for(value).at(static_cast<std::size_t>(value));
}

// An unknown word changes nothing, since a later release may have added it.
template <Worded Enum>
void set_from_word(Enum& value, std::string_view word) {
  const auto& words = words_for(value);
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) value = static_cast<Enum>(found - words.begin());
}

}  // namespace caulk::trace

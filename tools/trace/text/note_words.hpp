// The notes, as the `key=value` words of a line. A nested field's key is like `kept_at.line`.
#pragma once

#include <string>

#include "caulk/error.hpp"
#include "tools/trace/notes.hpp"
#include "tools/trace/text/words.hpp"

namespace caulk::trace {

// `Notes` is `ProcessNotes`, `ProgramNotes`, `NamedHolder` or `Shortage`.

// Takes the whole rest of the line. Throws `Error`.
template <typename Notes>
Notes notes_from_words(LineWords& line);

// The words, each with a space before it. Empty if every field has its default.
template <typename Notes>
std::string notes_as_words(const Notes& notes);

}  // namespace caulk::trace

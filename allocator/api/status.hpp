// Turns exceptions into the C API's statuses and messages.
#pragma once

#include "caulk/caulk.h"

namespace caulk {

// Call it inside a catch block.
[[gnu::cold]] caulk_status note_current_exception() noexcept;

template <typename Body>
caulk_status status_of(Body body) noexcept {
  try {
    body();
    return CAULK_OK;
  } catch (...) {
    return note_current_exception();
  }
}

// Writes the thread's last error to standard error, for calls that return no status.
[[gnu::cold]] void print_last_error();

}  // namespace caulk

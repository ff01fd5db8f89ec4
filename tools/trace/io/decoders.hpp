// Each wraps an input in the decoder that its first bytes call for, if any.
#pragma once

#include <memory>

#include "tools/trace/io/input.hpp"

namespace caulk::trace {

// Undoes gzip or zstd, if the input has either.
std::unique_ptr<Input> decompress(std::unique_ptr<Input> input);
// UTF-16 with a byte-order mark becomes UTF-8, and the mark goes.
std::unique_ptr<Input> decode_text(std::unique_ptr<Input> input);
// The snapshot inside a memory_viz page. Throws `Error` if there is none.
std::unique_ptr<Input> open_embedded_snapshot(std::unique_ptr<Input> page);

}  // namespace caulk::trace

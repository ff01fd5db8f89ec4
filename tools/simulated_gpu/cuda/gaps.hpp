// Where this process has met the limits of the simulation, so that an answer can say so.
#pragma once

#include <string>
#include <string_view>

namespace caulk::simulated_gpu {

// `memory` is a short phrase, such as "cuFFT's plans".
void note_uncounted(std::string_view memory);
// Notes a refused call, and prints a line the first time. `feature` is a library's name or a short
// phrase.
void note_unsupported(std::string_view feature, std::string_view call);

// The phrases of `note_uncounted`, one on each line, in the order that they were met.
std::string uncounted_memory();
// What `note_unsupported` was told of, one on each line, in the order that they were met.
std::string unsupported_calls();

}  // namespace caulk::simulated_gpu

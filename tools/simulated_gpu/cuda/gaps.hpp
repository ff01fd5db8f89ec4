// Where this process has met the limits of the simulation, so that an answer can say so.
#pragma once

#include <string>
#include <string_view>

namespace caulk::simulated_gpu {

// `memory` is a short phrase, such as "cuFFT's plans".
void note_uncounted(std::string_view memory);
// Notes a refused call, the first time: on stderr, and as a line at the end of the file that
// CAULK_SIMULATED_GPU_UNSUPPORTED names, which outlasts a crash. `feature` is a library's name or a
// short phrase.
void note_unsupported(std::string_view feature, std::string_view call);

// The phrases of `note_uncounted`, one on each line, in the order that they were met.
std::string uncounted_memory();

}  // namespace caulk::simulated_gpu

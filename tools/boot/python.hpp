#pragma once

namespace caulk::boot {

// If this process is a Python that will not find Caulk's `sitecustomize` on PYTHONPATH, as under
// -I, -E or -S, has it run that file before its program. It must come before Python starts.
void reach_python();

}  // namespace caulk::boot

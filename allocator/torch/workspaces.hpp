// Keeps cuDNN's workspaces out of overflow. It needs no PyTorch header.
//
// PyTorch takes an out-of-memory error for a convolution's workspace as the sign to try a leaner
// plan. If overflow served it, that plan would be remembered, and use the host at every step.
#pragma once

#include "caulk/export.h"

namespace caulk::torch {

// For `OverflowHooks::allows`: false if the calling thread is asking for such a workspace.
CAULK_API bool may_overflow();

}  // namespace caulk::torch

// A name for one GPU's default stream that another GPU's allocator can use. It needs no PyTorch
// header.
#pragma once

#include "caulk/export.h"

struct CUstream_st;

namespace caulk::torch {

// A stream whose events come after the work of that GPU's default stream. It is never destroyed.
CAULK_API CUstream_st* default_stream_proxy(int device);

}  // namespace caulk::torch

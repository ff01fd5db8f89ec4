// What libcaulk can do for PyTorch without being built against it.
#pragma once

namespace caulk::torch {

// Whether this code address lies in one of PyTorch's libraries.
bool is_in_pytorch(const void* code);

// Throws the C++ type that becomes torch.OutOfMemoryError, or else a std::runtime_error.
[[noreturn]] void throw_out_of_memory(const char* message);

}  // namespace caulk::torch

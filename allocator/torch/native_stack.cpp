#include "allocator/torch/native_stack.hpp"

#include <dlfcn.h>
#include <execinfo.h>

#include <cstddef>
#include <vector>

namespace caulk::torch {

std::string_view innermost_function(std::string_view prefix, int depth) {
  std::vector<void*> returns(static_cast<std::size_t>(depth));
  returns.resize(static_cast<std::size_t>(backtrace(returns.data(), depth)));
  for (const void* const address : returns) {
    Dl_info info{};
    // A call that ends its function returns to the start of the next one.
    if (dladdr(static_cast<const char*>(address) - 1, &info) == 0) continue;
    const std::string_view name = info.dli_sname != nullptr ? info.dli_sname : "";
    if (name.starts_with(prefix)) return name;
  }
  return {};
}

}  // namespace caulk::torch

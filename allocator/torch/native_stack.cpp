#include "allocator/torch/native_stack.hpp"

#include <dlfcn.h>
#include <execinfo.h>

#include <cstddef>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace caulk::torch {
namespace {

std::string look_up_function(const void* code) {
  Dl_info info{};
  return dladdr(code, &info) != 0 && info.dli_sname != nullptr ? info.dli_sname : "";
}

// The loader reads all of a library's names for each answer, and PyTorch's have very many. Nobody
// waits for the cache, since a forked child may find it locked for good.
std::string function_at(const void* code) {
  static constinit std::mutex mutex;
  static constinit std::unordered_map<const void*, std::string>* names = nullptr;
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return look_up_function(code);
  if (names == nullptr) names = new std::unordered_map<const void*, std::string>;
  if (!names->contains(code)) names->emplace(code, look_up_function(code));
  return names->at(code);
}

}  // namespace

std::string innermost_function(std::string_view prefix, int depth) {
  std::vector<void*> returns(static_cast<std::size_t>(depth));
  returns.resize(static_cast<std::size_t>(backtrace(returns.data(), depth)));
  for (const void* const address : returns) {
    // A call that ends its function returns to the start of the next one.
    std::string name = function_at(static_cast<const char*>(address) - 1);
    if (name.starts_with(prefix)) return name;
  }
  return {};
}

}  // namespace caulk::torch

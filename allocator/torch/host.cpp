#include "allocator/torch/host.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <typeinfo>

namespace caulk::torch {
namespace {

// c10::SourceLocation.
struct SourceLocation {
  const char* function;
  const char* file;
  std::uint32_t line;
};

// c10::OutOfMemoryError adds nothing to c10::Error, whose constructor this is. A PyTorch built with
// another string layout has another symbol, so it is never called wrongly.
constexpr const char* kConstructor =
    "_ZN3c105ErrorC1ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
constexpr const char* kTypeInfo = "_ZTIN3c1016OutOfMemoryErrorE";
// Several times the size of c10::Error.
constexpr std::size_t kRoomForError = 1024;

}  // namespace

bool is_in_pytorch(const void* code) {
  Dl_info info{};
  if (dladdr(code, &info) == 0 || info.dli_fname == nullptr) return false;
  std::string_view file = info.dli_fname;
  file.remove_prefix(file.rfind('/') + 1);
  return file.starts_with("libtorch") || file.starts_with("libc10");
}

void throw_out_of_memory(const char* message) {
  void* const library = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  void* const type = library != nullptr ? dlsym(library, kTypeInfo) : nullptr;
  void* const constructor = library != nullptr ? dlsym(library, kConstructor) : nullptr;
  if (type == nullptr || constructor == nullptr) throw std::runtime_error(message);

  void* const error = abi::__cxa_allocate_exception(kRoomForError);
  reinterpret_cast<void (*)(void*, SourceLocation, std::string)>(constructor)(
      error, {__func__, "caulk", __LINE__}, message);
  abi::__cxa_throw(error, static_cast<std::type_info*>(type),
                   [](void* thrown) { static_cast<std::exception*>(thrown)->~exception(); });
}

}  // namespace caulk::torch

#include "allocator/torch/pytorch_symbols.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdint>
#include <memory>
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

// The start of the mangled name of anything in the pluggable allocator's namespace, and in its
// class. A name spells out its arguments' types, so one that is found is never called wrongly.
constexpr std::string_view kNamespace = "N5torch4cuda22CUDAPluggableAllocator";
constexpr std::string_view kClass = "N5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator";

[[noreturn]] void refuse_pytorch(const std::string& reason) {
  throw Error(ErrorCode::kInvalidArgument,
              "Caulk cannot set the hooks that make record_stream and CUDA graphs safe, since " +
                  reason + ". Use caulk.install().");
}

void* find_in_pytorch(std::string_view kind, std::string_view scope, std::string_view rest) {
  const std::string name = std::string(kind).append(scope).append(rest);
  void* const library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  void* const symbol = library != nullptr ? dlsym(library, name.c_str()) : nullptr;
  if (symbol == nullptr) refuse_pytorch("this PyTorch does not export " + name);
  return symbol;
}

// PyTorch keeps it alive. Null while its own allocator is in place.
void* plugged_allocator() {
  void* const getter = find_in_pytorch("_Z", kNamespace, "19getCurrentAllocatorEv");
  return reinterpret_cast<std::shared_ptr<void> (*)()>(getter)().get();
}

// A subclass may ignore the hooks, or be another library's that Caulk only feeds.
bool is_of_plain_class(const void* allocator) {
  // An object points past the offset and the type that begin its class's table of functions.
  constexpr int kWordsBeforeFunctions = 2;
  auto* const table = static_cast<void* const*>(find_in_pytorch("_ZTV", kClass, "E"));
  return *static_cast<void* const* const*>(allocator) == table + kWordsBeforeFunctions;
}

// Finds a setter now, and gives the call to make once all have been found.
template <typename Hook>
std::function<void(void*)> find_setter(std::string_view name, const Hook& hook) {
  const auto setter = reinterpret_cast<void (*)(void*, Hook)>(find_in_pytorch("_Z", kClass, name));
  return [setter, hook](void* allocator) { setter(allocator, hook); };
}

}  // namespace

bool has_plugged_allocator() { return plugged_allocator() != nullptr; }

void set_hooks(const Hooks& hooks) {
  void* const allocator = plugged_allocator();
  if (!is_of_plain_class(allocator))
    refuse_pytorch("PyTorch's allocator is not a plain CUDAPluggableAllocator");
  const auto setters = {
      find_setter("20set_record_stream_fnESt8functionIFvPvP11CUstream_stEE", hooks.record_stream),
      find_setter("12set_reset_fnESt8functionIFvvEE", hooks.empty_cache),
      find_setter("22set_memory_fraction_fnESt8functionIFvdiEE", hooks.set_memory_fraction),
      find_setter("26set_begin_allocate_to_poolESt8functionIFviSt4pairIyyES3_IFbP11CUstream_stEEEE",
                  hooks.begin_pool),
      find_setter("27set_end_allocate_to_pool_fnESt8functionIFviSt4pairIyyEEE", hooks.end_pool),
      find_setter("16set_release_poolESt8functionIFviSt4pairIyyEEE", hooks.release_pool)};
  for (const auto& set : setters) set(allocator);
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

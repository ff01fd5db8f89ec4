// The functions that caulk.install() calls.
#include "allocator/torch/adapter/adapter.hpp"

#include <pthread.h>

#include <string>

namespace caulk::torch {
namespace {

// Never destroyed: tensors are freed during exit.
Adapter* the_adapter = nullptr;

// Gives the error's text, or null.
template <typename Body>
const char* error_of(Body body) noexcept {
  thread_local std::string text;
  try {
    body();
    return nullptr;
  } catch (const c10::Error& error) {
    text = error.what_without_backtrace();
  } catch (const std::exception& error) {
    text = error.what();
  }
  return text.c_str();
}

// Without `holders`, and without a limit that is not set.
std::string as_json(const Shortage& shortage) {
  std::string text = c10::str(R"({"during_capture": )", shortage.during_capture ? "true" : "false");
  const auto add = [&](const char* name, auto number) {
    text += c10::str(", \"", name, "\": ", std::to_string(number));
  };
  add("device", shortage.device);
  add("request", shortage.request);
  add("allocated", shortage.allocated);
  add("reserved", shortage.reserved);
  add("split_idle", shortage.split_idle);
  add("pinned_idle", shortage.pinned_idle);
  add("device_free", shortage.device_free);
  add("device_total", shortage.device_total);
  if (shortage.limit != kUnlimited) add("limit", shortage.limit);
  add("headroom", shortage.headroom);
  add("on_loan", shortage.on_loan);
  add("overflow", shortage.overflow);
  add("overflow_limit", shortage.overflow_limit);
  return text + "}";
}

}  // namespace

void delete_block(void* pointer) { the_adapter->raw_delete(pointer); }

extern "C" {

CAULK_API const char* caulk_adapter_install(const char* name) {
  return error_of([&] {
    const std::shared_ptr<Adapter> adapter(new Adapter(name), [](Adapter*) {});
    ::torch::cuda::CUDAPluggableAllocator::changeCurrentAllocator(adapter);
    the_adapter = adapter.get();
    // torch.accelerator finds the allocator here.
    c10::SetAllocator(c10::kCUDA, the_adapter);
    pthread_atfork(nullptr, nullptr, [] {
      if (the_adapter->initialized()) the_adapter->abandon_after_fork();
    });
  });
}

CAULK_API void caulk_adapter_change_registered_depth(int change) {
  RegisteredMemory::change_depth(change);
}

CAULK_API const char* caulk_adapter_make_shareable(c10::StorageImpl* storage, bool* has_moved) {
  return error_of([&] { *has_moved = the_adapter->make_shareable(*storage); });
}

CAULK_API const char* caulk_adapter_adopt_rescuer() {
  return error_of([] { the_adapter->refusals().adopt_rescuer(); });
}

CAULK_API void caulk_adapter_dismiss_rescuer() { the_adapter->refusals().dismiss_rescuer(); }

CAULK_API void caulk_adapter_set_place(const char* place) { Refusals::last_place() = place; }

CAULK_API const char* caulk_adapter_last_shortage() {
  thread_local std::string text;
  text = as_json(Refusals::last_shortage());
  return text.c_str();
}

}  // extern "C"

}  // namespace caulk::torch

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

CAULK_API const char* caulk_adapter_feed_recorder() {
  return error_of([] { the_adapter->feed_recorder(); });
}

CAULK_API void caulk_adapter_expect_rescuer() { the_adapter->refusals().expect_rescuer(); }

CAULK_API void caulk_adapter_dismiss_rescuer() { the_adapter->refusals().dismiss_rescuer(); }

// `place` is the address that the rescuer has been given with `RescueEvent::kOverflow`.
CAULK_API void caulk_adapter_set_place(std::string* place, const char* text) { *place = text; }

}  // extern "C"

}  // namespace caulk::torch

#include "allocator/api/registry.hpp"

#include <pthread.h>

#include <cstdio>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "allocator/base/mutex.hpp"

namespace caulk {
namespace {

// What new allocators start with.
struct Setup {
  Mutex mutex;
  std::optional<Options> options ABSL_GUARDED_BY(mutex);
  std::shared_ptr<HistorySink> sink ABSL_GUARDED_BY(mutex);
  bool started ABSL_GUARDED_BY(mutex) = false;

  Options chosen_options() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return options ? *options : Options::from_environment();
  }
};

Setup& the_setup() {
  static auto* const setup = new Setup;
  return *setup;
}

// CUDA does not work in a forked child, and another thread may have held an allocator's lock.
bool is_forked = false;

void abandon_after_fork() {
  is_forked = true;
  for (std::atomic<Allocator*>& slot : registry::allocators) slot = nullptr;
}

}  // namespace

Allocator& registry::create(int device) {
  const auto index = static_cast<std::size_t>(device);
  if (index >= kMaxDevices) {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("there is no GPU ", device));
  }
  if (is_forked) throw Error(ErrorCode::kDriver, "CUDA cannot be used in a forked child");
  Setup& setup = the_setup();
  const Lock lock(setup.mutex);
  if (Allocator* const raced = find(device)) return *raced;

  auto allocator = std::make_unique<Allocator>(open_cuda_device(device), setup.chosen_options());
  if (const std::string why = allocator->backing().fallback_reason; !why.empty()) {
    std::fprintf(stderr, "caulk: GPU %d uses backing=segments, since pages do not work: %s\n",
                 device, why.c_str());
  }
  allocator->record_to(setup.sink);
  if (!std::exchange(setup.started, true)) pthread_atfork(nullptr, nullptr, abandon_after_fork);
  allocators[index].store(allocator.get(), std::memory_order_release);
  return *allocator.release();
}

Options registry::options() {
  Setup& setup = the_setup();
  const Lock lock(setup.mutex);
  return setup.chosen_options();
}

Allocator& registry::owner_on(int device) {
  if (Allocator* const allocator = find(device)) return *allocator;
  throw Error(ErrorCode::kInvalidPointer,
              absl::StrCat("the pointer is foreign: Caulk has allocated nothing on GPU ", device));
}

void registry::deallocate_without_allocator(void* pointer, int device) {
  if (pointer != nullptr && !is_forked) owner_on(device).deallocate(pointer);
}

Allocator& device_allocator(int device) { return registry::get(device); }

void configure(const Options& options) {
  options.validate();
  Setup& setup = the_setup();
  const Lock lock(setup.mutex);
  if (setup.started) {
    throw Error(ErrorCode::kInvalidOption, "options must be set before the allocator's first use");
  }
  setup.options = options;
}

void record_all_to(const std::shared_ptr<HistorySink>& sink) {
  Setup& setup = the_setup();
  const Lock lock(setup.mutex);
  setup.sink = sink;
  registry::for_each([&](int, Allocator& each) { each.record_to(sink); });
}

}  // namespace caulk

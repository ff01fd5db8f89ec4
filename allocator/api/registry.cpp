#include "allocator/api/registry.hpp"

#include <cstdio>
#include <memory>
#include <optional>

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
};

Setup& the_setup() {
  static auto* const setup = new Setup;
  return *setup;
}

}  // namespace

Allocator& registry::create(int device) {
  const auto index = static_cast<std::size_t>(device);
  if (index >= kMaxDevices) {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("there is no GPU ", device));
  }
  Setup& setup = the_setup();
  const Lock lock(setup.mutex);
  if (Allocator* const raced = find(device)) return *raced;

  const Options options = setup.options ? *setup.options : Options::from_environment();
  auto allocator = std::make_unique<Allocator>(open_cuda_device(device), options);
  if (const std::string why = allocator->backing().fallback_reason; !why.empty()) {
    std::fprintf(stderr, "caulk: GPU %d uses backing=segments, since pages do not work: %s\n",
                 device, why.c_str());
  }
  allocator->record_to(setup.sink);
  setup.started = true;
  allocators[index].store(allocator.get(), std::memory_order_release);
  return *allocator.release();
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
  for (const std::atomic<Allocator*>& slot : registry::allocators) {
    if (Allocator* const allocator = slot.load()) allocator->record_to(sink);
  }
}

}  // namespace caulk

#include "allocator/api/registry.hpp"

#include <pthread.h>

#include <bitset>
#include <cstdio>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "allocator/api/nccl.hpp"
#include "allocator/base/guarded.hpp"

namespace caulk {
namespace {

// What new allocators start with.
struct Setup {
  std::optional<Options> options;
  std::shared_ptr<HistorySink> sink;
  std::vector<std::shared_ptr<HistorySink>> added_sinks;
  bool started = false;

  Options chosen_options() const { return options ? *options : Options::from_environment(); }
};

Guarded<Setup>& the_setup() {
  static auto* const setup = new Guarded<Setup>("the list of allocators");
  return *setup;
}

// CUDA does not work in a forked child.
bool is_forked = false;

void abandon_after_fork() {
  is_forked = true;
  for (std::atomic<Allocator*>& slot : registry::allocators) slot = nullptr;
}

void note_choice(int device, const BackingInfo& backing) {
  if (backing.kind == BackingKind::kPages) keep_nccl_from_registering_pages();
  // Under the lock of the setup.
  static std::bitset<registry::kMaxDevices> has_said;
  const auto index = static_cast<std::size_t>(device);
  if (backing.no_overflow_reason.empty() || has_said[index]) return;
  has_said[index] = true;
  std::fprintf(stderr, "caulk: GPU %d goes on without overflow: %s\n", device,
               backing.no_overflow_reason.c_str());
}

void note_backing(int device, const Allocator& allocator) {
  const BackingInfo backing = allocator.backing();
  note_choice(device, backing);
  if (backing.fallback_reason.empty()) return;
  std::fprintf(stderr, "caulk: GPU %d uses backing=segments, since pages do not work: %s\n", device,
               backing.fallback_reason.c_str());
}

std::unique_ptr<Allocator> make_allocator(int device, Setup& setup) {
  auto allocator = std::make_unique<Allocator>(open_cuda_device(device), setup.chosen_options());
  note_backing(device, *allocator);
  allocator->record_to(setup.sink);
  for (const std::shared_ptr<HistorySink>& sink : setup.added_sinks) allocator->add_sink(sink);
  if (!std::exchange(setup.started, true)) pthread_atfork(nullptr, nullptr, abandon_after_fork);
  return allocator;
}

}  // namespace

Allocator& registry::create(int device) {
  const auto index = static_cast<std::size_t>(device);
  if (index >= kMaxDevices) {
    throw Error(ErrorCode::kInvalidArgument, absl::StrCat("there is no GPU ", device));
  }
  if (is_forked) throw Error(ErrorCode::kDriver, "CUDA cannot be used in a forked child");
  return *the_setup().use([&](Setup& setup) {
    // Another thread may have got here first.
    if (find(device) == nullptr) allocators[index] = make_allocator(device, setup).release();
    return find(device);
  });
}

Options registry::options() {
  return the_setup().use([](const Setup& setup) { return setup.chosen_options(); });
}

Allocator& registry::owner_on(int device) {
  if (Allocator* const allocator = find(device)) return *allocator;
  throw Error(ErrorCode::kInvalidPointer,
              absl::StrCat("the pointer is foreign: Caulk has allocated nothing on GPU ", device));
}

void registry::refuse_to_deallocate(void* pointer, int device) {
  if (pointer != nullptr && !is_forked) owner_on(device).deallocate(pointer);
}

Allocator& device_allocator(int device) { return registry::get(device); }

void configure(const Options& options) {
  options.validate();
  the_setup().use([&](Setup& setup) {
    if (setup.started) {
      throw Error(ErrorCode::kInvalidOption,
                  "options must be set before the allocator's first use");
    }
    setup.options = options;
  });
}

void set_backing_of_all(BackingKind backing) {
  the_setup().use([&](Setup& setup) {
    Options options = setup.chosen_options();
    if (std::exchange(options.backing, backing) == backing) return;
    setup.options = options;
    registry::for_each([&](int device, Allocator& each) {
      if (!each.is_usable()) return;
      each.set_backing(backing);
      note_choice(device, each.backing());
    });
  });
}

void add_sink_to_all(const std::shared_ptr<HistorySink>& sink) {
  the_setup().use([&](Setup& setup) {
    setup.added_sinks.push_back(sink);
    registry::for_each([&](int, Allocator& each) {
      if (each.is_usable()) each.add_sink(sink);
    });
  });
}

void record_all_to(const std::shared_ptr<HistorySink>& sink) {
  the_setup().use([&](Setup& setup) {
    setup.sink = sink;
    registry::for_each([&](int, Allocator& each) {
      if (each.is_usable()) each.record_to(sink);
    });
  });
}

}  // namespace caulk

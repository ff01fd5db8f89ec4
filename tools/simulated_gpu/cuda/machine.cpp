#include "tools/simulated_gpu/cuda/machine.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "caulk/sizes.hpp"

namespace caulk::simulated_gpu {
namespace {

std::atomic<bool> machine_has_started{false};
std::atomic<bool> has_guards{false};

// The shadow of the files covers every process, but only Caulk's Python side stops uploads.
void require_guards() {
  const bool is_python = dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr;
  if (has_guards || !is_python || setting("CAULK_SIMULATION", nullptr) == nullptr) return;
  std::fputs(
      "caulk: stopped: this Python did not load Caulk's guards, so it could upload a "
      "simulation's meaningless numbers. Run the program with an ordinary python, 3.10 or later\n",
      stderr);
  std::_Exit(2);
}

}  // namespace

EventHandle EventHandle::from(const void* handle) {
  const auto bits = reinterpret_cast<std::uintptr_t>(handle);
  return {static_cast<int>(bits & 0xff), Event{bits >> 8}};
}

Machine& Machine::get() {
  static auto* const machine = new Machine;
  return *machine;
}

bool Machine::has_started() { return machine_has_started; }

void Machine::note_guards() { has_guards = true; }

Machine::Machine() {
  require_guards();
  for (int ordinal = 0; ordinal < std::ssize(card_.visible); ++ordinal) {
    const SimulatedDeviceConfig config{
        .ordinal = ordinal,
        .capacity = card_.capacity - card_.context,
        .has_virtual_memory = setting("CAULK_SIMULATED_GPU_NO_VMM", nullptr) == nullptr,
        .host_capacity = parse_size(setting("CAULK_SIMULATED_GPU_HOST_CAPACITY", "1TiB"))};
    gpus_.push_back(gpus_.empty() ? SimulatedDevice::create(config)
                                  : gpus_.front()->add_gpu(config));
  }
  machine_has_started = true;
}

MemoryInfo Machine::memory_of(Device& device) const {
  return {device.memory_info().free, card_.capacity};
}

bool Machine::has_peer_access() {
  return setting("CAULK_SIMULATED_GPU_NO_PEERS", nullptr) == nullptr;
}

std::string_view Machine::rdma() { return setting("CAULK_SIMULATED_GPU_RDMA", "absent"); }

std::string_view Machine::host_pages() {
  return setting("CAULK_SIMULATED_GPU_HOST_PAGES", "works");
}

std::string_view Machine::fault() { return setting("CAULK_SIMULATED_GPU_FAULT", ""); }

void Machine::note_unmap() {
  if (has_kernel_ && fault() == "unmap") has_faulted_ = true;
}

void Machine::note_synchronized() {
  has_kernel_ = false;
  if (has_faulted_) refuse(kIllegalAddress);
}

SimulatedDevice& Machine::gpu(int ordinal) const {
  if (ordinal < 0 || ordinal >= count()) refuse(kInvalidDevice);
  return *gpus_[static_cast<std::size_t>(ordinal)];
}

std::optional<int> Machine::owner_of(Address address) const {
  for (int ordinal = 0; ordinal < count(); ++ordinal) {
    if (gpu(ordinal).can_access(address, 1, ordinal)) return ordinal;
  }
  return std::nullopt;
}

Stream Machine::create_stream(int device) {
  constexpr std::uintptr_t kSpacing = 0x100;
  const std::lock_guard lock(mutex_);
  std::uintptr_t handle = kSpacing;
  while (streams_.contains(handle)) handle += kSpacing;
  gpu(device).create_stream(Stream::from_handle(handle));
  streams_[handle] = device;
  return Stream::from_handle(handle);
}

void Machine::destroy_stream(Stream stream) {
  const std::lock_guard lock(mutex_);
  const auto entry = streams_.extract(stream.handle());
  if (entry.empty()) refuse(kInvalidValue);
  gpu(entry.mapped()).destroy_stream(stream);
}

int Machine::device_of(Stream stream, int current) {
  const std::lock_guard lock(mutex_);
  const auto entry = streams_.find(stream.handle());
  return entry != streams_.end() ? entry->second : current;
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

}  // namespace caulk::simulated_gpu

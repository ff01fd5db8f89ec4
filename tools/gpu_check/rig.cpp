#include "tools/gpu_check/rig.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "caulk/sizes.hpp"

namespace caulk::gpu_check {
namespace {

template <typename Result = void, typename... Args>
Result tell_simulated_gpu(const char* hook, Args... args) {
  void* const function = dlsym(RTLD_DEFAULT, hook);
  if (function == nullptr) return Result();
  return reinterpret_cast<Result (*)(int, Args...)>(function)(0, args...);
}

}  // namespace

const std::shared_ptr<Device>& gpu() {
  // Never destroyed: the driver takes everything back when the process ends.
  static const auto* const device = [] {
    auto* const opened = new std::shared_ptr<Device>(open_cuda_device(0));
    (*opened)->push_context();
    return opened;
  }();
  return *device;
}

int attribute(CUdevice_attribute name) {
  CUdevice device = 0;
  int value = 0;
  CAULK_DRIVER(cuDeviceGet, 2000, &device, 0);
  CAULK_DRIVER(cuDeviceGetAttribute, 2000, &value, name, device);
  return value;
}

Options options_from(const std::string& text) {
  Options options = Options::parse(text);
  if (Options::from_environment().backing == BackingKind::kSegments)
    options.backing = BackingKind::kSegments;
  return options;
}

bool is_on_simulated_gpu() { return dlsym(RTLD_DEFAULT, "caulk_simulated_gpu_hazards") != nullptr; }

void need_free(std::size_t size) {
  const std::size_t needed = size + 128 * kMiB;
  const std::size_t free = gpu()->memory_info().free;
  if (free >= needed) return;
  throw Skipped(fmt::format("it needs {}, and {} is free", format_size(needed), format_size(free)));
}

CUstream make_stream() {
  CUstream stream = nullptr;
  CAULK_DRIVER(cuStreamCreate, 2000, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

void map_and_open(Address address, std::size_t size, PageHandle page) {
  gpu()->map(address, size, page);
  gpu()->set_access(address, size, gpu()->ordinal());
}

Rig::Rig(std::size_t streams, bool overlaps_kernels)
    : kernels(overlaps_kernels), streams_(streams) {
  for (CUstream& each : streams_) each = make_stream();
  // A kernel's first launch loads it, which takes memory and waits for the device.
  kernels.fill({mismatches_});
  check({mismatches_});
  kernels.delay({}, nullptr);
  take_mismatches();
}

std::unique_ptr<Allocator> Rig::make_allocator(const std::string& options) const {
  auto allocator = std::make_unique<Allocator>(gpu(), options_from(options));
  for (CUstream each : streams_) allocator->keep_stream(each);
  return allocator;
}

void Rig::check(const Patterned& block, const Repeat& repeat) const {
  kernels.check(block, mismatches_, repeat);
}

Patterned Rig::allocate(Allocator& allocator, std::size_t size, CUstream stream) {
  void* const pointer = allocator.allocate(size, stream);
  const Patterned block{address_of(pointer), size, ++last_seed_, stream};
  kernels.fill(block);
  tell_simulated_gpu("caulk_simulated_gpu_begin_block", pointer, size, stream);
  return block;
}

void Rig::check_on_other_stream(Allocator& allocator, Patterned block, CUstream other) const {
  gpu()->record_event(event_, block.stream);
  gpu()->order_after(other, event_);
  block.stream = other;
  check(block);
  tell_simulated_gpu("caulk_simulated_gpu_use_block", pointer_to(block.address), other);
  allocator.record_stream(pointer_to(block.address), other);
}

void Rig::check_and_free(Allocator& allocator, const Patterned& block) const {
  check(block);
  tell_simulated_gpu("caulk_simulated_gpu_end_block", pointer_to(block.address));
  allocator.deallocate(pointer_to(block.address));
}

std::uint64_t Rig::take_mismatches() const {
  gpu()->synchronize();
  const std::uint64_t count = gpu()->read_word(mismatches_);
  gpu()->write_word(mismatches_, 0);
  gpu()->synchronize();
  return count;
}

void Rig::require_intact() const {
  const std::uint64_t wrong = take_mismatches();
  require(wrong == 0, fmt::format("{} words were overwritten", wrong));
  require(tell_simulated_gpu<std::uint64_t>("caulk_simulated_gpu_hazards") == 0,
          "the simulated GPU saw a hazard");
}

}  // namespace caulk::gpu_check

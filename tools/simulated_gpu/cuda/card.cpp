#include "tools/simulated_gpu/cuda/card.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "allocator/base/text.hpp"
#include "caulk/sizes.hpp"

namespace caulk::simulated_gpu {
namespace {

// An event's handle has eight bits for its GPU.
constexpr int kMostGpus = 256;
// Only to catch nonsense: no card comes near it.
constexpr int kMostProcessors = 10'000;

// No exception may cross CUDA's functions, and a wrong card would give a wrong answer.
[[noreturn]] void reject(const char* name, const char* expected) {
  std::fprintf(stderr, "caulk: %s=%s is not %s\n", name, setting(name, ""), expected);
  std::_Exit(2);
}

double number_setting(const char* name, const char* otherwise, double least, double most,
                      const char* expected) {
  const double value = parse_number(setting(name, otherwise)).value_or(least - 1);
  if (value < least || value > most) reject(name, expected);
  return value;
}

std::size_t size_setting(const char* name, const char* otherwise) {
  try {
    return parse_size(setting(name, otherwise));
  } catch (const std::exception&) {
    reject(name, "a size");
  }
}

Link link_setting(const char* name) {
  const std::string_view word = setting(name, "nvlink");
  if (word == "pcie") return Link::kPcie;
  if (word == "host") return Link::kHost;
  if (word != "nvlink") reject(name, "nvlink, pcie or host");
  return Link::kNvlink;
}

ProcessorLimits limits_of(int capability) {
  if (capability < 75) return {2048, 32, 96, 96};
  if (capability < 80) return {1024, 16, 64, 64};
  if (capability == 80) return {2048, 32, 164, 163};
  if (capability == 87) return {1536, 16, 164, 163};
  if (capability < 89) return {1536, 16, 100, 99};
  if (capability == 89 || capability >= 120) return {1536, 24, 100, 99};
  if (capability >= 110) return {1536, 24, 228, 227};
  return {2048, 32, 228, 227};
}

// The L2 cache of the best-known card of each capability, in this order: A100, RTX 3090, RTX 4090,
// H100, B200, RTX 5090.
int cache_mib_of(int capability) {
  if (capability == 80) return 40;
  if (capability < 89) return 6;
  if (capability == 89) return 72;
  if (capability < 100) return 50;
  return capability < 120 ? 126 : 96;
}

std::vector<std::string> visible_of(int count) {
  std::vector<std::string> names;
  const char* const chosen = setting("CUDA_VISIBLE_DEVICES", nullptr);
  if (chosen == nullptr) {
    for (int index = 0; index < count; ++index) names.push_back(std::to_string(index));
    return names;
  }
  for (const std::string_view entry : split_and_trim(chosen, ',')) {
    // As with CUDA, -1 ends the list.
    if (entry.starts_with('-') || std::ssize(names) == count) break;
    names.emplace_back(entry);
  }
  return names;
}

}  // namespace

const char* setting(const char* name, const char* otherwise) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// But for its size, the default is an A100.
CardSettings CardSettings::from_environment() {
  CardSettings card;
  card.count = static_cast<int>(
      number_setting("CAULK_SIMULATED_GPU_DEVICES", "1", 0, kMostGpus, "from 0 to 256"));
  card.name = setting("CAULK_SIMULATED_GPU_NAME", "Caulk simulated GPU");
  card.capacity = size_setting("CAULK_SIMULATED_GPU_CAPACITY", "8GiB");
  card.context = std::min(card.capacity, size_setting("CAULK_SIMULATED_GPU_CONTEXT", "0"));
  card.capability = static_cast<int>(std::lround(
      10 * number_setting("CAULK_SIMULATED_GPU_CAPABILITY", "8.0", 7, 12.9, "from 7.0 to 12.9")));
  card.processors = static_cast<int>(number_setting("CAULK_SIMULATED_GPU_PROCESSORS", "108", 1,
                                                    kMostProcessors, "from 1 to 10000"));
  card.link = link_setting("CAULK_SIMULATED_GPU_LINK");
  card.limits = limits_of(card.capability);
  card.cache_mib = cache_mib_of(card.capability);
  card.visible = visible_of(card.count);
  return card;
}

}  // namespace caulk::simulated_gpu

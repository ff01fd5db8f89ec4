#include "tools/simulated_gpu/cuda/gaps.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <vector>

#include "absl/strings/str_join.h"
#include "tools/simulated_gpu/cuda/card.hpp"

namespace caulk::simulated_gpu {
namespace {

class Phrases {
 public:
  // False if the phrase was there already.
  bool add(std::string_view phrase) {
    const std::lock_guard lock(mutex_);
    if (std::ranges::count(phrases_, phrase) > 0) return false;
    phrases_.emplace_back(phrase);
    return true;
  }

  std::string lines() {
    const std::lock_guard lock(mutex_);
    return absl::StrJoin(phrases_, "\n");
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> phrases_;
};

struct Gaps {
  // Never destroyed: the answer is written during exit.
  static Gaps& get() {
    static auto* const gaps = new Gaps;
    return *gaps;
  }

  Phrases uncounted;
  Phrases unsupported;
};

}  // namespace

void note_uncounted(std::string_view memory) { Gaps::get().uncounted.add(memory); }

void note_unsupported(std::string_view feature, std::string_view call) {
  const std::string phrase = std::string(feature) + " (" + std::string(call) + ")";
  if (!Gaps::get().unsupported.add(phrase)) return;
  std::fprintf(stderr, "caulk: the simulated GPU does not support %s\n", phrase.c_str());
  if (const char* const path = setting("CAULK_SIMULATED_GPU_UNSUPPORTED", nullptr))
    std::ofstream(path, std::ios::app) << phrase << '\n';
}

std::string uncounted_memory() { return Gaps::get().uncounted.lines(); }

}  // namespace caulk::simulated_gpu

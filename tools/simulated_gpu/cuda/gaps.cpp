#include "tools/simulated_gpu/cuda/gaps.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <vector>

#include "absl/strings/str_join.h"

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
  if (Gaps::get().unsupported.add(phrase))
    std::fprintf(stderr, "caulk: the simulated GPU does not support %s\n", phrase.c_str());
}

std::string uncounted_memory() { return Gaps::get().uncounted.lines(); }

std::string unsupported_calls() { return Gaps::get().unsupported.lines(); }

}  // namespace caulk::simulated_gpu

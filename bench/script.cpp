#include "bench/script.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <random>

#include "tools/replay/player.hpp"
#include "tools/trace/load.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::bench {
namespace {

class Writer {
 public:
  void allocate(std::size_t block, std::size_t size, Stream stream) {
    if (spare_slots_.empty()) spare_slots_.push_back(script_.slots++);
    script_.steps.push_back(live_[block] = {false, size, stream.native(), spare_slots_.back()});
    spare_slots_.pop_back();
  }

  bool is_live(std::size_t block) const { return live_.contains(block); }

  void free(std::size_t block) {
    Step& step = script_.steps.emplace_back(live_.extract(block).mapped());
    step.is_free = true;
    spare_slots_.push_back(step.slot);
  }

  Script finish(std::string name) && {
    while (!live_.empty()) free(live_.begin()->first);
    script_.name = std::move(name);
    return std::move(script_);
  }

 private:
  Script script_;
  std::map<std::size_t, Step> live_;
  std::vector<std::size_t> spare_slots_;
};

}  // namespace

Script script_from_trace(const std::string& path) {
  trace::Meter unwatched;
  const trace::Trace trace = trace::load(path, unwatched);
  if (trace.devices.empty()) reject("{} holds no requests", path);
  Writer writer;
  for (const trace::Op& op :
       std::ranges::max_element(trace.devices, {}, &trace::DeviceTrace::operations)->ops) {
    if (op.kind == Action::kAllocate)
      writer.allocate(op.block, op.size, replay::stream_for(op.stream));
    if (op.kind == Action::kFree) writer.free(op.block);
  }
  const std::string file = std::filesystem::path(path).filename();
  return std::move(writer).finish(file.substr(0, file.find('.')));
}

Script random_script() {
  std::mt19937_64 random(1);  // NOLINT(cert-*): the same script every time.
  Writer writer;
  for (int i = 0; i < 100000; ++i) {
    const std::size_t block = random() % 2000;
    if (writer.is_live(block)) {
      writer.free(block);
    } else {
      writer.allocate(block, 1 + random() % (std::size_t{512} << random() % 18), {});
    }
  }
  return std::move(writer).finish("random");
}

}  // namespace caulk::bench

#include "allocator/recorder/recorder.hpp"

#include <optional>
#include <utility>

namespace caulk::recorder {
namespace {

Recorder* the_recorder = nullptr;

StackId& stack_of_request() {
  thread_local StackId stack = StackId::kEmpty;
  return stack;
}

}  // namespace

class Recorder::Feed final : public HistorySink {
 public:
  Feed(int ordinal, Allocator& allocator, Naming naming, std::size_t most_events)
      : device(ordinal),
        allocator_(allocator),
        naming_(std::move(naming)),
        log_("the flight recorder's history", most_events) {}

  void record(const HistoryEvent& event) noexcept override {
    const PoolName pool =
        event.pool == PoolId::kDefault ? PoolName() : naming_.name_of_pool(event.pool);
    const Context context{event.handle.native(), pool, naming_.metadata()};
    log_.change_if_whole([&](GpuLog& log) { log.add(event, stack_of_request(), context); });
  }

  void mark(std::string_view name, bool ends_scope) {
    log_.change_if_whole([&](GpuLog& log) { log.add_mark(name, ends_scope); });
  }

  GpuRecording take_recording() {
    std::optional<GpuRecording> taken;
    allocator_.inspect([&](const std::vector<Region>& regions) {
      taken = {regions, log_.use([](const GpuLog& log) { return log; })};
    });
    for (const Region& region : taken->regions)
      taken->pool_names[region.pool] = naming_.name_of_pool(region.pool);
    return *std::move(taken);
  }

  const int device;

 private:
  Allocator& allocator_;
  const Naming naming_;
  // Taken after the allocator's lock.
  Guarded<GpuLog> log_;
};

Recorder::Recorder(std::size_t most_events, std::string hidden_prefix)
    : stacks(std::move(hidden_prefix)), most_events_(most_events) {}

void Recorder::start(std::size_t most_events, std::string hidden_prefix) {
  the_recorder = new Recorder(most_events, std::move(hidden_prefix));
}

Recorder& Recorder::get() { return *the_recorder; }

void Recorder::follow(int device, Allocator& allocator, Naming naming) {
  const auto feed = std::make_shared<Feed>(device, allocator, std::move(naming), most_events_);
  allocator.add_sink(feed);
  feeds_.use([&](Feeds& feeds) { feeds.push_back(feed); });
}

void Recorder::mark(std::string_view name, bool ends_scope) {
  feeds_.change_if_whole([&](const Feeds& feeds) {
    for (const std::shared_ptr<Feed>& feed : feeds) feed->mark(name, ends_scope);
  });
}

Recording Recorder::take_recording() {
  Recording recording;
  for (const std::shared_ptr<Feed>& feed : feeds_.use([](const Feeds& feeds) { return feeds; }))
    recording.gpus.emplace(feed->device, feed->take_recording());
  // Last, so that it has the stack of every event.
  recording.stacks = stacks.stacks();
  recording.to_wall_time =
      std::chrono::system_clock::now().time_since_epoch() - Clock::now().time_since_epoch();
  return recording;
}

void follow(int device, Allocator& allocator, Naming naming) {
  Recorder::get().follow(device, allocator, std::move(naming));
}

void begin_scope(std::string_view name) { Recorder::get().mark(name, /*ends_scope=*/false); }

void end_scope(std::string_view name) { Recorder::get().mark(name, /*ends_scope=*/true); }

Request::Request() : current_(stack_of_request()), outer_(current_) {
  current_ = Recorder::get().stacks.capture();
}

}  // namespace caulk::recorder

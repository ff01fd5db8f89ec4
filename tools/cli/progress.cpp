#include "tools/cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <iostream>

#include "tools/trace/printable.hpp"

namespace caulk::cli {

Progress::Progress(std::string label) {
  if (isatty(STDERR_FILENO) != 0)
    painter_ = std::thread([this, label = std::move(label)] { show(printable(label)); });
}

Progress::~Progress() {
  if (!painter_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_finished_ = true;
  }
  finished_.notify_one();
  painter_.join();
}

void Progress::show(const std::string& label) {
  constexpr std::chrono::milliseconds kInterval(500);
  constexpr std::size_t kLongest = 60;
  constexpr const char* kClearLine = "\r\x1b[K";
  std::unique_lock lock(mutex_);
  int ticks = 0;
  while (!finished_.wait_for(lock, kInterval, [&] { return is_finished_; })) {
    const std::size_t total = meter.total;
    const std::string share = total > 0 ? fmt::format("{}%, ", 100 * meter.done / total) : "";
    std::cerr << fmt::format("{}{}: {}{} s", kClearLine, label.substr(0, kLongest), share,
                             ++ticks / 2);
  }
  if (ticks > 0) std::cerr << kClearLine;
}

}  // namespace caulk::cli

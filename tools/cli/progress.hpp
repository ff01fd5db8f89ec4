// Shows long work on standard error, if that is a terminal.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "tools/trace/io/input.hpp"

namespace caulk::cli {

class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  // Clears its line.
  ~Progress();

  trace::Meter meter;

 private:
  void show(const std::string& label);

  std::mutex mutex_;
  std::condition_variable finished_;
  bool is_finished_ = false;
  std::thread painter_;
};

}  // namespace caulk::cli

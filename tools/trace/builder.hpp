// Numbers the blocks of a device's trace and keeps its totals, for every reader.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "tools/trace/clock_sampler.hpp"
#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::trace {

inline int checked_device(std::uint64_t number) {
  if (number >= kMostDevices) reject("there is no device {}", number);
  return static_cast<int>(number);
}

class Builder {
 public:
  explicit Builder(int device) { trace_.device = device; }

  // For the fields that are not derived from the ops.
  DeviceTrace& trace() { return trace_; }

  BlockNumber allocate(Op request) {
    request.kind = Action::kAllocate;
    request.block = sizes_.size();
    if (request.size > kMostLiveBytes - requested_)
      reject("over {} TiB are live on one device", kMostLiveBytes / kTiB);
    reach(request.size);
    requested_ += request.size;
    sizes_.push_back(request.size);
    ++trace_.operations;
    add(request);
    return request.block;
  }

  void refuse(Op request, std::optional<std::size_t> room) {
    request.kind = Action::kOutOfMemory;
    reach(request.size);
    trace_.operations += 2;
    ++trace_.frees;
    request.refusal = static_cast<std::uint32_t>(trace_.rooms.size());
    trace_.rooms.push_back(room);
    last_refused_size_ = request.size;
    add(request);
  }

  // Gives the latest refusal its figures. Throws `Error` if there is no refusal.
  void note_shortage(Shortage shortage) {
    if (trace_.rooms.empty()) reject("a shortage needs a failed request before it");
    shortage.device = trace_.device;
    if (shortage.request == 0) shortage.request = last_refused_size_;
    shortage.holders.clear();
    trace_.shortages[static_cast<std::uint32_t>(trace_.rooms.size() - 1)] = std::move(shortage);
  }

  // Gives the next op its time, counted from the first event.
  void note_time(std::uint64_t microseconds) { next_time_ = microseconds; }

  void free(BlockNumber block) {
    requested_ -= sizes_.at(block);
    ++trace_.operations;
    ++trace_.frees;
    add({.kind = Action::kFree, .block = block});
  }

  void add(const Op& op) {
    if (next_time_) clock_.add(trace_.ops.size(), *next_time_);
    next_time_.reset();
    trace_.ops.push_back(op);
    if (op.kind == Action::kOverflow) note_overflow(op.size);
  }

  void note_steps(StepLevels steps) {
    if (steps.least.size() != steps.greatest.size())
      reject("the steps' 'least' and 'greatest' differ in length");
    if (steps.stride == 0 || steps.least.size() > kLargestNumber / steps.stride)
      reject("the steps' 'stride' cannot be {}", steps.stride);
    trace_.steps = std::move(steps);
  }

  void note_overflow(std::size_t bytes) {
    trace_.peak_overflow = std::max(trace_.peak_overflow, bytes);
  }

  void mark(TextId name) { add({.kind = Action::kMark, .name = name}); }

  std::size_t size_of(BlockNumber block) const { return sizes_.at(block); }

  DeviceTrace finish() && {
    trace_.blocks = sizes_.size();
    trace_.starting_blocks = std::min(trace_.starting_blocks, trace_.blocks);
    if (trace_.rooms.empty()) trace_.are_names_of_refusal = false;
    trace_.clock = std::move(clock_).finish();
    return std::move(trace_);
  }

 private:
  void reach(std::size_t size) {
    if (size == 0) reject("a request has a size of 0");
    if (size > kLargestNumber - requested_) reject("a request of {} bytes is too large", size);
    trace_.peak_requested = std::max(trace_.peak_requested, requested_ + size);
  }

  DeviceTrace trace_;
  std::vector<std::size_t> sizes_;
  std::size_t requested_ = 0;
  std::size_t last_refused_size_ = 0;
  ClockSampler clock_;
  std::optional<std::uint64_t> next_time_;
};

}  // namespace caulk::trace

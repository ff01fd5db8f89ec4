// The call stacks and names of a recording, each kept once.
#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace caulk::trace {

enum class TextId : std::uint32_t { kEmpty = 0 };
enum class FrameId : std::uint32_t {};
enum class StackId : std::uint32_t { kNone = 0 };

// Ids count from 0, so they can index a table.
template <typename Id>
constexpr std::size_t index_of(Id id) {
  return static_cast<std::size_t>(id);
}

// A move keeps the views valid.
class Texts {
 public:
  Texts() { add(""); }
  Texts(Texts&&) = default;
  Texts& operator=(Texts&&) = default;

  TextId add(std::string_view text);
  std::string_view operator[](TextId id) const { return views_[index_of(id)]; }
  std::size_t bytes_held() const { return bytes_held_; }

 private:
  std::deque<std::string> owned_;
  std::vector<std::string_view> views_;
  absl::flat_hash_map<std::string_view, TextId> ids_;
  std::size_t bytes_held_ = 0;
};

struct Frame {
  std::string_view file;
  std::string_view function;
  std::uint32_t line = 0;
};

class Stacks {
 public:
  Stacks() { add({}); }

  FrameId add_frame(const Frame& frame);
  // Innermost first. Throws `Error` past `kDeepestStack`.
  StackId add(std::span<const FrameId> frames);

  const Frame& operator[](FrameId id) const { return frames_[index_of(id)]; }
  std::span<const FrameId> operator[](StackId id) const { return stacks_[index_of(id)]; }
  std::size_t frame_count() const { return frames_.size(); }
  std::size_t size() const { return stacks_.size(); }

  // Takes note of the metadata that the program gave one of the stack's requests, which may be
  // none.
  void note_label(StackId stack, std::string_view label);
  // Empty unless all the stack's requests had one label.
  std::string_view label_of(StackId stack) const;
  void replace_labels(const std::invocable<TextId> auto& replacement) {
    for (std::optional<TextId>& label : labels_) {
      if (label) label = replacement(*label);
    }
  }

  // The texts of frames, labels and marks.
  Texts texts;

 private:
  std::vector<Frame> frames_;
  absl::flat_hash_map<std::tuple<TextId, TextId, std::uint32_t>, FrameId> frame_ids_;
  std::vector<std::vector<FrameId>> stacks_;
  // By stack; `nullopt` until it has had a request.
  std::vector<std::optional<TextId>> labels_;
  // By the bytes of their frames.
  absl::flat_hash_map<std::string_view, StackId> stack_ids_;
};

}  // namespace caulk::trace

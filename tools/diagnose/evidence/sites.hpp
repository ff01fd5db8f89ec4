// What each stack of a trace says: whose line it is, and what its memory is for.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tools/diagnose/evidence/frames.hpp"
#include "tools/diagnose/evidence/landmarks.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::diagnose {

// The user's own frames, innermost first.
using Site = std::span<const trace::Frame>;

enum class Role : std::uint8_t {
  kParameters,
  kOptimizer,
  kActivations,
  kGradients,
  kOther,
  kUnknown
};

// The innermost code of a library that a newcomer would recognise.
struct Maker {
  enum class Kind : std::uint8_t {
    kNone,
    kLinearLayer,
    kConvolution,
    kActivationOrAttention,
    kRecurrentLayer,
    kEmbedding,
    // `name` is one of torch.nn.functional.
    kFunction,
    // `name` is the path of a file in another package.
    kLibraryLine,
  };

  Kind kind = Kind::kNone;
  std::string_view name{};
  std::uint32_t line = 0;

  auto operator<=>(const Maker&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

struct StackFacts {
  std::vector<trace::Frame> site;
  Role role = Role::kUnknown;
  // The same for all that one line does, inside the modules that it calls or not.
  std::uint32_t call = 0;
  // Where that line is in `site`.
  std::optional<std::size_t> caller;
  // A library's code stands between that line and the outermost module.
  bool is_called_by_library = false;
  // The line in the outermost module's `forward`.
  std::optional<trace::FrameId> model_line;
  // The same for equal stacks in other traces.
  std::size_t signature = 0;
  Maker maker;
  Landmarks landmarks;
};

class Sites {
 public:
  explicit Sites(const trace::Trace& trace);

  const StackFacts& operator[](trace::StackId stack) const { return facts_[index_of(stack)]; }
  std::size_t size() const { return facts_.size(); }

  bool has_python() const { return has_python_; }
  bool is_windows() const { return is_windows_; }
  bool is_notebook() const { return is_notebook_; }

 private:
  void adopt_application();
  Role role_of(std::span<const trace::FrameId> frames) const;
  StackFacts examine(trace::StackId stack, trace::Stacks& calls) const;

  const trace::Stacks& stacks_;
  // By frame.
  std::vector<Origin> origins_;
  std::vector<Landmarks> landmarks_;
  std::vector<trace::StackId> used_;
  std::vector<StackFacts> facts_;
  bool has_python_ = false;
  bool is_windows_ = false;
  bool is_notebook_ = false;
};

}  // namespace caulk::diagnose

// What each stack of a trace says: whose line it is, and what its memory is for.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tools/diagnose/history/evidence/origin.hpp"
#include "tools/diagnose/moment/frames.hpp"
#include "tools/diagnose/moment/frameworks.hpp"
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
  // What the program was doing.
  Role role = Role::kUnknown;
  // Set if a library for parallel training made it as a buffer for memory of this role.
  std::optional<Role> buffer;
  // Numbers the line that calls the model. All that the line does, in any module, has one number.
  std::uint32_t call = 0;
  // Where the line that calls the model is in `site`.
  std::optional<std::size_t> caller;
  // A library's code stands between the calling line and the outermost module.
  bool is_called_by_library = false;
  // The line in the outermost module's `forward`.
  std::optional<trace::FrameId> model_line;
  // A hash that equal stacks share, also across traces.
  std::size_t signature = 0;
  Maker maker;
  Phases phases;
  // The outermost framework on the stack, since that is the one whose settings the user has.
  Framework framework = Framework::kNone;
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
  std::optional<Role> buffer_of(std::span<const trace::FrameId> frames) const;
  StackFacts examine(trace::StackId stack, trace::Stacks& calls) const;

  const trace::Stacks& stacks_;
  // Indexed by frame, as the next three are.
  std::vector<Origin> origins_;
  std::vector<Phases> phases_;
  std::vector<Framework> frameworks_;
  std::vector<std::optional<Role>> buffers_;
  std::vector<trace::StackId> used_;
  std::vector<StackFacts> facts_;
  bool has_python_ = false;
  bool is_windows_ = false;
  bool is_notebook_ = false;
};

}  // namespace caulk::diagnose

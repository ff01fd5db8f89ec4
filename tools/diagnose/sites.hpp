// What each stack of a trace says: whose line it is, and what its memory is for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/diagnose/diagnosis.hpp"
#include "tools/diagnose/frames.hpp"
#include "tools/trace/trace.hpp"

namespace caulk::diagnose {

enum class Role : std::uint8_t {
  kParameters,
  kOptimizer,
  kActivations,
  kGradients,
  kOther,
  kUnknown
};

std::string_view name_of(Role role);

struct StackFacts {
  Site site;
  Role role = Role::kUnknown;
  // The same for all that one line does, inside the modules that it calls or not.
  std::uint32_t call = 0;
  // Where that line is in `site`.
  std::optional<std::size_t> caller;
  // The same for equal stacks in other traces.
  std::size_t signature = 0;
  // Such as "a linear layer"; may be empty.
  std::string made_by;
  bool is_checkpointed = false;
};

class Sites {
 public:
  explicit Sites(const trace::Trace& trace);

  const StackFacts& operator[](trace::StackId stack) const { return facts_[index_of(stack)]; }
  std::size_t size() const { return facts_.size(); }
  // Such as "model.py:12 in forward, called from train.py:40", and the program's label if it has
  // one.
  std::string describe(trace::StackId stack) const;
  // The same for the line that called the outermost module, if there is one.
  std::string describe_call(trace::StackId stack) const;

  bool has_python() const { return has_python_; }
  bool is_windows() const { return is_windows_; }
  bool is_notebook() const { return is_notebook_; }

 private:
  std::string locate(trace::StackId stack) const;
  void adopt_application();
  Role role_of(std::span<const trace::FrameId> frames) const;
  StackFacts examine(trace::StackId stack, trace::Stacks& calls) const;

  const trace::Stacks& stacks_;
  std::vector<Origin> origins_;
  std::vector<trace::StackId> used_;
  std::vector<StackFacts> facts_;
  bool has_python_ = false;
  bool is_windows_ = false;
  bool is_notebook_ = false;
};

}  // namespace caulk::diagnose

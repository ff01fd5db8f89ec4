// What the flight recorder saw inside the process, which no allocator's history holds.
// In a file, each field goes by its name here, and each enumerator by its word in the list below
// it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace caulk::trace {

// How a name keeps its memory.
enum class Through : std::uint8_t { kTensor, kView, kGraph, kGradient, kCycle, kException };
inline constexpr auto kThroughWords =
    std::to_array<std::string_view>({"tensor", "view", "graph", "gradient", "cycle", "exception"});

// What the name is to the program.
enum class HolderKind : std::uint8_t {
  // A variable or an attribute, with nothing more known.
  kVariable,
  // The items of a list, dict, deque or set.
  kCollection,
  // A module's parameters or buffers, or their gradients.
  kWeights,
  kOptimizerState,
  // The gradients of parameters that no optimizer has, in a program that has one.
  kOrphanGradients,
  // What IPython keeps of the cells' values.
  kNotebookOutput,
  // The results in a functools cache.
  kFunctionCache,
  // A local variable of a module's forward that has not returned, or of what that has called.
  kForwardLocal,
  // A transformer's past keys and values.
  kKeyValueCache,
  // The exception that an `except` block is handling.
  kHandledException,
  // The traceback that a notebook or a prompt keeps of its last error.
  kLastTraceback,
};
inline constexpr auto kHolderKindWords = std::to_array<std::string_view>(
    {"variable", "collection", "weights", "optimizer_state", "orphan_gradients", "notebook_output",
     "function_cache", "forward_local", "key_value_cache", "handled_exception", "last_traceback"});

// What the statement that stores into a name does with the name's old value.
enum class StoreForm : std::uint8_t {
  // `x = f()`
  kReplaces,
  // `x.append(value)`, or `x[key] = value`
  kAddsItem,
  // `x += value`, or `x = x + value`
  kAccumulates,
  // Any other use of it, as in `x = cell(input, x)` or `x = torch.cat([x, value])`.
  kUpdates,
};
inline constexpr auto kStoreFormWords =
    std::to_array<std::string_view>({"replaces", "adds_item", "accumulates", "updates"});

struct SourceLine {
  std::string file{};
  // 0 if there is no such line.
  std::size_t line = 0;
  std::string text{};

  bool operator==(const SourceLine&) const = default;
};

struct NamedHolder {
  // Such as "model.outputs[…]['logits']", where "[…]" stands for any item. Here and in
  // source, any other "…" stands for something that may be private.
  std::string name{};
  // The function that the name is local to; empty for a global.
  std::string function{};
  Through through = Through::kTensor;
  HolderKind kind = HolderKind::kVariable;
  // The shape and type of the tensor in its largest block.
  std::vector<std::size_t> shape{};
  std::string dtype{};
  // The module that owns that block or the name, as in "model.lm_head".
  std::string module{};

  // The statement that stores into the name.
  SourceLine kept_at{};
  StoreForm form = StoreForm::kReplaces;
  // In that statement's own words, as in "self.outputs" and "logits". Either may be empty.
  std::string target{};
  std::string value{};
  // The source hands it, or something computed from it, to a backward pass.
  bool reaches_backward = false;

  // Set if the name starts at a variable that the program will not read again, and no other
  // variable leads to this memory. Then `del` of it after `last_used_at` frees the memory.
  std::string dead_variable{};
  SourceLine last_used_at{};
};

// Why a snapshot was taken.
enum class Occasion : std::uint8_t {
  // At the first failure, before anyone knows whether the job survives it.
  kFailure,
  // The last failure ended the job.
  kFatalFailure,
  // The job ended for another reason, and so had survived any failure.
  kExit,
  kSignal,
  // At the last refusal, whose request was about to be the first to overflow into host memory.
  kOverflow,
};
inline constexpr auto kOccasionWords =
    std::to_array<std::string_view>({"failure", "fatal_failure", "exit", "signal", "overflow"});

struct ProcessNotes {
  // The same in all the snapshots of one process, and in no others. Empty if there are no notes.
  std::string id{};
  // Counts that process's snapshots from 0.
  std::size_t order = 0;
  Occasion occasion = Occasion::kFailure;
  // As the launcher gave them; with none, 0 and 1.
  std::size_t local_rank = 0;
  std::size_t local_ranks = 1;
  std::size_t visible_devices = 1;
  // These count from the start of the process, whether the history still shows them or not.
  std::size_t failures = 0;
  // Refused requests that a collection of garbage let through. They are not among `failures`.
  std::size_t rescues = 0;
  std::size_t optimizer_steps = 0;
  // The search for names ran out of time, or could not see into autograd graphs.
  bool are_names_partial = false;
  // The recorder has left out each attribute whose name is in none of the job's code.
  bool are_attributes_from_code = false;
  // As `caulk run --simulate` named it; empty on a real GPU.
  std::string simulated_card{};
};

// What the program was doing when the names were taken.
struct ProgramNotes {
  // The class of the optimizer with the most parameters, such as "AdamW"; empty if there is none.
  std::string optimizer{};
  // Over all optimizers: the parameters that need a gradient, and the state that those have or will
  // get. The second is unset for an optimizer of an unknown kind that has not yet taken a step.
  std::size_t trained_bytes = 0;
  std::optional<std::size_t> optimizer_state_bytes{};
  // The rest are set only at a failure, and only where the failing thread shows them.
  std::optional<bool> uses_autocast{};
  std::optional<bool> is_grad_enabled{};
  // Of the outermost module that was running.
  std::optional<bool> is_module_training{};
  // Its name, if its parameters ask for gradients although the optimizers have none of them.
  std::string untrained_module{};
  // Whether any of the user's files that were running calls for a backward pass.
  std::optional<bool> source_has_backward{};
};

}  // namespace caulk::trace

#include "tools/diagnose/history/evidence/roles.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "tools/diagnose/history/evidence/names.hpp"

namespace caulk::diagnose {
namespace {

// What a name or a library says of the block.
std::optional<Role> stated_role(const Run& run, const Allocation& block) {
  const std::optional<Role> buffer = run.sites[block.stack].buffer;
  const trace::NamedHolder* const holder = holder_of(run, block);
  if (holder == nullptr) return buffer;
  if (holder->through == trace::Through::kGradient) return Role::kGradients;
  if (holder->kind == trace::HolderKind::kWeights) return Role::kParameters;
  // Before what follows, since ZeRO trains a copy, and a graph keeps weights that were gathered.
  if (buffer) return buffer;
  if (holder->is_trained) return Role::kParameters;
  if (holder->kind == trace::HolderKind::kOptimizerState) return Role::kOptimizer;
  if (holder->kind == trace::HolderKind::kKeyValueCache ||
      holder->through == trace::Through::kGraph)
    return Role::kActivations;
  return std::nullopt;
}

}  // namespace

WeightSizes::WeightSizes(const Run& run) {
  for (const Allocation& block : run.blocks) {
    if (stated_role(run, block).value_or(run.role_of(block)) == Role::kParameters)
      sizes_.insert(block.size);
  }
}

Roles::Roles(const Run& run) : run_(run), weights_(run) {
  for (const Allocation& block : run.blocks) {
    if (run.role_of(block) == Role::kActivations && !run.sites[block.stack].buffer)
      activation_sizes_.insert(block.size);
  }
  find_backward_passes();
  find_copies_of_weights();
}

void Roles::find_backward_passes() {
  for (const Allocation& block : run_.history()) {
    const Role role = run_.role_of(block);
    const bool is_in_pass = !passes_.empty() && passes_.back().next_request == kNever;
    if (role == Role::kGradients) {
      (is_in_pass ? passes_.back() : passes_.emplace_back()).last_request = block.born;
    } else if (is_in_pass && (role == Role::kActivations || role == Role::kOptimizer)) {
      // Not at any other request, since a hook may make one in the middle of a pass.
      passes_.back().next_request = block.born;
    }
  }
}

// A moving average is made by a line that asks for the weights' sizes, and for no other.
void Roles::find_copies_of_weights() {
  absl::flat_hash_map<trace::StackId, std::size_t> first_sizes;
  absl::flat_hash_set<trace::StackId> others;
  for (const Allocation& block : run_.blocks) {
    if (run_.role_of(block) != Role::kOther) continue;
    if (!weights_.has_copy(block.size)) others.insert(block.stack);
    // One size alone may be chance.
    if (first_sizes.try_emplace(block.stack, block.size).first->second != block.size)
      copiers_.insert(block.stack);
  }
  for (const trace::StackId stack : others) copiers_.erase(stack);
}

// A backward pass also makes a gradient for each activation, but lets it go before it ends.
bool Roles::is_for_a_weight(const Allocation& block) const {
  const auto pass = std::ranges::lower_bound(passes_, block.born, {}, &BackwardPass::last_request);
  const bool has_weights_size = weights_.is_empty() || weights_.has_copy(block.size);
  if (block.born < run_.begin || pass == passes_.end()) return has_weights_size;
  if (pass->next_request < block.died) return true;
  return has_weights_size &&
         (block.died > pass->last_request || !activation_sizes_.contains(block.size));
}

Role Roles::of(const Allocation& block) const {
  if (const std::optional<Role> stated = stated_role(run_, block)) return *stated;
  const Role role = run_.role_of(block);
  if (role == Role::kGradients && !is_for_a_weight(block)) return Role::kActivations;
  return role == Role::kOther && copiers_.contains(block.stack) ? Role::kParameters : role;
}

bool Roles::is_second_copy(const Allocation& block) const {
  const Role made_as = run_.role_of(block);
  const std::optional<Role> buffer = run_.sites[block.stack].buffer;
  if (buffer == Role::kParameters)
    return made_as == Role::kActivations || made_as == Role::kGradients;
  if (buffer == Role::kGradients)
    return made_as != Role::kGradients && holder_of(run_, block) == nullptr;
  return copiers_.contains(block.stack) && !stated_role(run_, block);
}

Role Roles::of_request() const {
  const Role role = run_.sites[run_.failure->stack].role;
  const bool is_for_samples = !weights_.is_empty() && !weights_.has_copy(run_.request());
  return role == Role::kGradients && is_for_samples ? Role::kActivations : role;
}

std::vector<std::pair<Role, std::size_t>> bytes_by_role(const Run& run) {
  const Roles roles(run);
  std::map<Role, std::size_t> by_role;
  for (const Allocation& block : run.blocks) {
    if (block.is_live_at(run.focus)) by_role[roles.of(block)] += block.size;
  }
  std::vector<std::pair<Role, std::size_t>> totals(by_role.begin(), by_role.end());
  std::ranges::stable_sort(totals, std::greater(), [](const auto& each) { return each.second; });
  return totals;
}

}  // namespace caulk::diagnose

#include "tools/diagnose/holders.hpp"

#include <algorithm>
#include <map>

namespace caulk::diagnose {
namespace {

template <typename Describe>
std::vector<Holding> group(const Run& run, Describe describe) {
  // Describing is slow, so like blocks are summed first.
  struct Like {
    const Block* first = nullptr;
    std::size_t bytes = 0;
    std::size_t blocks = 0;
  };
  std::map<std::pair<trace::StackId, Role>, Like> likes;
  for (const Block& block : run.blocks) {
    if (!block.is_live_at(run.focus)) continue;
    Like& like = likes.try_emplace({block.stack, run.role_of(block)}, Like{&block}).first->second;
    like.bytes += block.size;
    ++like.blocks;
  }
  std::map<std::string, Holding> by_name;
  std::vector<Like> ordered;
  ordered.reserve(likes.size());
  for (const auto& [key, like] : likes) ordered.push_back(like);
  std::ranges::sort(ordered, {}, [](const Like& like) { return like.first->born; });
  for (const Like& like : ordered) {
    Holding named = describe(*like.first);
    Holding& holding = by_name.try_emplace(std::string(named.name), std::move(named)).first->second;
    holding.bytes += like.bytes;
    holding.blocks += like.blocks;
  }
  std::vector<Holding> holdings;
  holdings.reserve(by_name.size());
  for (auto& [name, holding] : by_name) holdings.push_back(std::move(holding));
  std::ranges::stable_sort(holdings, std::greater(), &Holding::bytes);
  return holdings;
}

std::string without_lines(const Holding& holding) {
  std::string name;
  for (const char c : holding.name) {
    if (c < '0' || c > '9' || !name.ends_with(':')) name += c;
  }
  return name;
}

std::size_t line_of(const Holding* holding) {
  return holding->site.empty() ? 0 : holding->site.front().line;
}

}  // namespace

std::vector<Holding> holders_by_site(const Run& run) {
  return group(run, [&](const Block& block) {
    return Holding{run.describe(block), run.sites[block.stack].site};
  });
}

std::vector<Holding> holders_by_role(const Run& run) {
  return group(
      run, [&](const Block& block) { return Holding{std::string(name_of(run.role_of(block)))}; });
}

std::size_t bytes_in_role(const Run& run, Role role) {
  std::size_t bytes = 0;
  for (const Block& block : run.blocks) {
    if (block.is_live_at(run.focus) && run.role_of(block) == role) bytes += block.size;
  }
  return bytes;
}

std::vector<Change> changes_between(const std::vector<Holding>& before,
                                    const std::vector<Holding>& after) {
  using Lines = std::vector<const Holding*>;
  std::map<std::string, std::pair<Lines, Lines>> functions;
  for (const Holding& each : before) functions[without_lines(each)].first.push_back(&each);
  for (const Holding& each : after) functions[without_lines(each)].second.push_back(&each);

  std::map<std::string, Change> by_name;
  const auto change_for = [&](const Holding* holding) -> Change& {
    return by_name.try_emplace(holding->name, Change{holding->name, holding->site}).first->second;
  };
  for (auto& [function, sides] : functions) {
    auto& [old_lines, new_lines] = sides;
    std::ranges::stable_sort(old_lines, {}, line_of);
    std::ranges::stable_sort(new_lines, {}, line_of);
    // As many lines as before, in the same function, are taken to be the same ones.
    const Lines& names = old_lines.size() == new_lines.size() ? new_lines : old_lines;
    for (std::size_t i = 0; i < old_lines.size(); ++i)
      change_for(names[i]).before += old_lines[i]->bytes;
    for (const Holding* const each : new_lines) change_for(each).after += each->bytes;
  }
  std::vector<Change> changes;
  for (auto& [name, change] : by_name) {
    if (change.before != change.after) changes.push_back(std::move(change));
  }
  std::ranges::stable_sort(changes, std::greater(), [](const Change& each) {
    return std::max(each.before, each.after) - std::min(each.before, each.after);
  });
  return changes;
}

}  // namespace caulk::diagnose

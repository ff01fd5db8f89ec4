#include "tools/diagnose/holders.hpp"

#include <algorithm>
#include <map>

namespace caulk::diagnose {
namespace {

template <typename Describe>
std::vector<Holding> group(const Run& run, Describe describe) {
  // Describing is slow, so like blocks are summed first.
  struct Like {
    const Allocation* first = nullptr;
    std::size_t bytes = 0;
    std::size_t blocks = 0;
  };
  std::map<std::pair<trace::StackId, Role>, Like> likes;
  for (const Allocation& block : run.blocks) {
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

}  // namespace

std::vector<Holding> holders_by_site(const Run& run) {
  return group(run, [&](const Allocation& block) {
    return Holding{run.describe(block), run.sites[block.stack].site};
  });
}

std::vector<Holding> holders_by_role(const Run& run) {
  return group(run, [&](const Allocation& block) {
    return Holding{std::string(name_of(run.role_of(block)))};
  });
}

std::size_t bytes_in_role(const Run& run, Role role) {
  std::size_t bytes = 0;
  for (const Allocation& block : run.blocks) {
    if (block.is_live_at(run.focus) && run.role_of(block) == role) bytes += block.size;
  }
  return bytes;
}

}  // namespace caulk::diagnose

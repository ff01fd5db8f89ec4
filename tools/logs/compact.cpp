#include "tools/logs/compact.hpp"

#include <array>
#include <cstdint>

#include "absl/strings/str_replace.h"
#include "caulk/types.hpp"

namespace caulk::logs {
namespace {

constexpr auto kIsKept = [] {
  // The marks of Markdown, quoting, escaping and tables, and those under a traceback's lines.
  constexpr std::string_view kDecoration = "*`'\"\\>#|^~";
  std::array<std::uint8_t, 256> is_kept{};
  for (char c = '!'; c <= '~'; ++c)
    is_kept.at(static_cast<std::size_t>(c)) = kDecoration.find(c) == std::string_view::npos ? 1 : 0;
  return is_kept;
}();

}  // namespace

void append_compacted(std::string_view raw, std::string& compacted) {
  const std::size_t start = compacted.size();
  compacted.resize(start + raw.size());
  // Every byte of a log passes here, so the loop has no branch.
  char* end = compacted.data() + start;
  for (const char byte : raw) {
    *end = byte;
    end += kIsKept[static_cast<unsigned char>(byte)];
  }
  compacted.resize(static_cast<std::size_t>(end - compacted.data()));
}

std::string expression_of(std::string_view pattern) {
  return "(?i)" + absl::StrReplaceAll(std::string(pattern),
                                      {{" ", ""},
                                       {"SIZE", R"((\d+(?:\.\d+)?)(bytes|[KMGTPE]i?B|B))"},
                                       {"FRAME", R"((?:\d|\.py),?in(?:\w+\.)?)"},
                                       {"BYTES", R"((\d[\d,]*)(bytes))"}});
}

const RE2::Options& expression_options() {
  static const RE2::Options options = [] {
    RE2::Options made(RE2::Latin1);
    // With less, the automaton of all the rules together would be rebuilt over and over.
    made.set_max_mem(32 * kMiB);
    return made;
  }();
  return options;
}

}  // namespace caulk::logs

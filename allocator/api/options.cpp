#include "caulk/options.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <set>

#include "allocator/base/text.hpp"
#include "caulk/error.hpp"
#include "caulk/sizes.hpp"

namespace caulk {
namespace {

[[noreturn]] void reject(const std::string& reason) {
  throw Error(ErrorCode::kInvalidOption, reason);
}

void require(bool holds, const char* rule) {
  if (!holds) reject(rule);
}

std::string quote(std::string_view text) { return "'" + std::string(text) + "'"; }

// `80%` or `0.8`.
std::optional<double> read_share(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  const std::optional<double> number =
      parse_number(trim(text.substr(0, text.size() - (is_percent ? 1 : 0))));
  return number && is_percent ? *number / 100 : number;
}

double parse_share(std::string_view text) {
  const std::optional<double> share = read_share(text);
  if (!share) reject(quote(text) + " is not a share; write it like 80%");
  return *share;
}

std::size_t parse_count(std::string_view text) {
  std::size_t count = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || stop != text.data() + text.size()) {
    reject(quote(text) + " is not a whole number");
  }
  return count;
}

BackingKind parse_backing(std::string_view text) {
  if (text == "segments") return BackingKind::kSegments;
  if (text == "pages") return BackingKind::kPages;
  reject(quote(text) + " is not a backing; use pages or segments");
}

std::string write_backing(BackingKind backing) {
  return backing == BackingKind::kPages ? "pages" : "segments";
}

std::string write_size(std::size_t bytes) {
  if (bytes == kUnlimited) return "unlimited";
  if (bytes == 0 || bytes % kMiB != 0) return std::to_string(bytes);
  return std::to_string(bytes / kMiB) + "MiB";
}

std::string write_share(double share) {
  std::array<char, 32> digits{};
  const auto written = std::to_chars(digits.data(), digits.data() + digits.size(), share * 100,
                                     std::chars_format::general, 12);
  return std::string(digits.data(), written.ptr) + "%";
}

std::string write_amount(const Amount& amount) {
  return amount.share > 0 ? write_share(amount.share) : write_size(amount.bytes);
}

std::optional<double> parse_slack(std::string_view text) {
  if (text == "auto") return std::nullopt;
  return text == "unlimited" ? kUnlimitedSlack : parse_share(text);
}

std::string write_slack(std::optional<double> slack) {
  if (!slack) return "auto";
  return *slack == kUnlimitedSlack ? "unlimited" : write_share(*slack);
}

struct Key {
  std::string_view name;
  void (*read)(Options&, std::string_view);
  std::string (*write)(const Options&);
};

constexpr std::array kKeys = {
    Key{"backing", [](Options& o, std::string_view v) { o.backing = parse_backing(v); },
        [](const Options& o) { return write_backing(o.backing); }},
    Key{"graph_backing", [](Options& o, std::string_view v) { o.graph_backing = parse_backing(v); },
        [](const Options& o) { return write_backing(o.graph_backing); }},
    Key{"max_split_size",
        [](Options& o, std::string_view v) {
          o.max_split_size = v == "unlimited" ? kUnlimited : parse_size(v);
        },
        [](const Options& o) { return write_size(o.max_split_size); }},
    Key{"divisions", [](Options& o, std::string_view v) { o.divisions = parse_count(v); },
        [](const Options& o) { return std::to_string(o.divisions); }},
    Key{"gc_threshold", [](Options& o, std::string_view v) { o.gc_threshold = parse_share(v); },
        [](const Options& o) { return write_share(o.gc_threshold); }},
    Key{"limit",
        [](Options& o, std::string_view v) {
          o.limit = v == "unlimited" ? Amount{.bytes = kUnlimited} : parse_amount(v);
        },
        [](const Options& o) { return write_amount(o.limit); }},
    Key{"headroom", [](Options& o, std::string_view v) { o.headroom = parse_amount(v); },
        [](const Options& o) { return write_amount(o.headroom); }},
    Key{"page_size",
        [](Options& o, std::string_view v) { o.page_size = v == "auto" ? 0 : parse_size(v); },
        [](const Options& o) { return o.page_size == 0 ? "auto" : write_size(o.page_size); }},
    Key{"max_slack", [](Options& o, std::string_view v) { o.max_slack = parse_slack(v); },
        [](const Options& o) { return write_slack(o.max_slack); }},
    Key{"overflow",
        [](Options& o, std::string_view v) {
          o.overflow = v == "off" ? Amount{} : parse_amount(v);
        },
        [](const Options& o) { return write_amount(o.overflow); }},
};

const Key& key_named(std::string_view name) {
  std::string known;
  for (const Key& key : kKeys) {
    if (key.name == name) return key;
    known.append(known.empty() ? "" : ", ").append(key.name);
  }
  reject("unknown option " + quote(name) + "; the options are " + known);
}

bool is_share(double share) { return share >= 0 && share <= 1; }

}  // namespace

Amount parse_amount(std::string_view text) {
  text = trim(text);
  if (!text.ends_with('%')) return {.bytes = parse_size(text)};
  const std::optional<double> share = read_share(text);
  if (share && is_share(*share)) return {.share = *share};
  throw Error(ErrorCode::kInvalidArgument, quote(text) + " is not a share from 0% to 100%");
}

Options Options::parse(std::string_view text) {
  Options options;
  std::set<std::string_view> seen;
  for (const Setting& setting : split_settings(text)) {
    if (!setting.value) reject("option " + quote(setting.text) + " is not key=value");
    const Key& key = key_named(setting.key);
    if (!seen.insert(key.name).second) reject("option " + quote(key.name) + " is given twice");
    try {
      key.read(options, *setting.value);
    } catch (const Error& error) {
      reject("option " + std::string(key.name) + ": " + error.what());
    }
  }
  options.validate();
  return options;
}

Options Options::from_environment() {
  const char* const text = std::getenv("CAULK_CONF");
  try {
    return parse(text == nullptr ? "" : text);
  } catch (const Error& error) {
    reject(std::string("CAULK_CONF: ") + error.what());
  }
}

void Options::validate() const {
  require(max_split_size >= 2 * kMiB,
          "option max_split_size must be at least 2MiB (a bare number is bytes)");
  require(divisions == 0 || (std::has_single_bit(divisions) && divisions <= 1024),
          "option divisions must be a power of two up to 1024, or 0 for none");
  require(is_share(gc_threshold), "option gc_threshold must be from 0% to 100%");
  require(is_share(limit.share) && (limit.share > 0 || limit.bytes >= 2 * kMiB),
          "option limit must be at least 2MiB (a bare number is bytes), or a share up to 100%");
  require(is_share(headroom.share) && headroom.share < 1,
          "option headroom must be a size, or a share under 100%");
  require(page_size == 0 ||
              (std::has_single_bit(page_size) && page_size >= 2 * kMiB && page_size <= kGiB),
          "option page_size must be a power of two from 2MiB to 1GiB, or auto");
  require(max_slack == kUnlimitedSlack || is_share(max_slack.value_or(0)),
          "option max_slack must be from 0% to 100%, unlimited or auto");
  require(
      is_share(overflow.share) &&
          (overflow.bytes == 0 || (overflow.bytes >= 2 * kMiB && overflow.bytes <= kMaxRequest)),
      "option overflow must be at least 2MiB (a bare number is bytes), a share up to 100%, or off");
}

std::string Options::to_string() const {
  std::string text;
  for (const Key& key : kKeys) {
    const std::string value = key.write(*this);
    // The backing is always named, so the text keeps its meaning whichever is the default.
    if (key.name != "backing" && value == key.write(Options{})) continue;
    text.append(text.empty() ? "" : ",").append(key.name).append("=").append(value);
  }
  return text;
}

}  // namespace caulk

#include "tools/trace/text_trace.hpp"

#include <limits>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "caulk/history.hpp"
#include "tools/trace/builder.hpp"
#include "tools/trace/text_line.hpp"

namespace caulk::trace {
namespace {

constexpr std::string_view kHeader = "caulk-trace";

// Yields the lines that hold any words.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    if (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
  }

  std::optional<TextLine> next() {
    while (!rest_.empty()) {
      const std::size_t end = std::min(rest_.find_first_of("\r\n"), rest_.size());
      TextLine line(rest_.substr(0, end));
      is_terminated_ = end < rest_.size();
      rest_.remove_prefix(end);
      rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
      ++number_;
      if (!line.is_empty()) return line;
    }
    return std::nullopt;
  }

  std::size_t number() const { return number_; }
  bool is_terminated() const { return is_terminated_; }

 private:
  std::string_view rest_;
  std::size_t number_ = 0;
  bool is_terminated_ = true;
};

PoolKind pool_kind_named(std::string_view name) {
  if (name == "private") return PoolKind::kPrivate;
  if (name == "graph") return PoolKind::kGraph;
  if (name == "registered") return PoolKind::kRegistered;
  reject("a pool is private, graph or registered, not {}", excerpt(name));
}

// Checks one device's lines against each other, so that no policy meets an impossible op.
class DeviceReader {
 public:
  explicit DeviceReader(int device) : builder_(device) {}

  void read(std::string_view verb, TextLine& line) {
    if (verb == "alloc" || verb == "live") return allocate(line);
    if (verb == "free") return free(line, State::kLive);
    if (verb == "free_pending") return free_pending(line);
    if (verb == "free_done") return free(line, State::kPending);
    if (verb == "oom") return refuse(line);
    if (verb == "record_stream") return record_stream(line);
    if (verb == "retire_stream") return retire_stream(line);
    if (verb == "empty_cache") return builder_.add({.kind = OpKind::kEmptyCache});
    if (verb == "pool") return create_pool(line);
    if (verb == "release_pool") return release_pool(line);
    if (verb == "begin_capture") return begin_capture(line);
    if (verb == "end_capture") return end_capture(line);
    if (verb == "limit") return builder_.add({.kind = OpKind::kSetLimit, .size = line.size()});
    if (verb == "card") return describe_card(line);
    if (verb != "policy") reject("{} is not an event", excerpt(verb));
    builder_.trace().recorded_policy = line.word("the policy");
  }

  DeviceTrace finish() && {
    // The trace says when these blocks came back, so the replay must not wait for them again.
    std::erase_if(builder_.trace().ops, [&](const Op& op) {
      return op.kind == OpKind::kRecordStream && timed_.contains(op.block);
    });
    return std::move(builder_).finish();
  }

 private:
  enum class State { kLive, kPending };
  struct Named {
    BlockNumber block = 0;
    State state = State::kLive;
  };
  using Names = absl::flat_hash_map<std::string_view, Named>;

  Op request(TextLine& line) {
    const std::size_t size = line.size();
    const std::uint64_t stream = open_stream(line.number_field("stream=", "the stream"));
    const PoolId pool{line.number_field("pool=", "the pool")};
    return {
        .size = size, .stream = stream, .pool = pool == PoolId::kDefault ? pool : open_pool(pool)};
  }

  void allocate(TextLine& line) {
    const std::string_view name = line.word("the block's name");
    if (names_.contains(name)) reject("block {} is already live", excerpt(name));
    names_[name] = {.block = builder_.allocate(request(line))};
  }

  void refuse(TextLine& line) {
    const Op op = request(line);
    builder_.refuse(op, line.size_field("room="));
  }

  Names::iterator find_block(TextLine& line, State state) {
    const std::string_view name = line.word("the block's name");
    const auto named = names_.find(name);
    if (named == names_.end() || named->second.state != state) {
      reject("block {} is not {}", excerpt(name), state == State::kLive ? "live" : "pending");
    }
    return named;
  }

  void free(TextLine& line, State state) {
    builder_.free(names_.extract(find_block(line, state)).mapped().block);
  }

  void free_pending(TextLine& line) {
    Named& named = find_block(line, State::kLive)->second;
    named.state = State::kPending;
    timed_.insert(named.block);
  }

  void record_stream(TextLine& line) {
    const BlockNumber block = find_block(line, State::kLive)->second.block;
    const std::uint64_t stream = open_stream(line.number("the stream"));
    builder_.add({.kind = OpKind::kRecordStream, .block = block, .stream = stream});
  }

  std::uint64_t open_stream(std::uint64_t stream) const {
    if (retired_.contains(stream)) reject("stream {} has been retired", stream);
    return stream;
  }

  void retire_stream(TextLine& line) {
    const std::uint64_t stream = open_stream(line.number("the stream"));
    if (stream == 0) reject("the default stream cannot be retired");
    retired_.insert(stream);
    builder_.add({.kind = OpKind::kRetireStream, .stream = stream});
  }

  PoolId open_pool(PoolId pool) const {
    if (!open_pools_.contains(pool)) {
      reject("pool {} was not declared, or has been released", static_cast<std::uint64_t>(pool));
    }
    return pool;
  }

  void create_pool(TextLine& line) {
    const std::uint64_t number = line.number("the pool");
    const PoolKind kind = pool_kind_named(line.word("the pool's kind"));
    if (!used_pool_numbers_.insert(number).second) reject("pool {} already exists", number);
    open_pools_.insert(PoolId{number});
    builder_.add({.kind = OpKind::kCreatePool, .pool_kind = kind, .pool = PoolId{number}});
  }

  void release_pool(TextLine& line) {
    const PoolId pool = open_pool(PoolId{line.number("the pool")});
    if (capturing_.contains(pool)) reject("the pool's capture has not ended");
    open_pools_.erase(pool);
    builder_.add({.kind = OpKind::kReleasePool, .pool = pool});
  }

  void begin_capture(TextLine& line) {
    const PoolId pool = open_pool(PoolId{line.number("the pool")});
    if (!capturing_.insert(pool).second) reject("the pool is already capturing");
    builder_.add({.kind = OpKind::kBeginCapture, .pool = pool});
  }

  void end_capture(TextLine& line) {
    const PoolId pool{line.number("the pool")};
    if (capturing_.erase(pool) == 0) reject("the pool is not capturing");
    builder_.add({.kind = OpKind::kEndCapture, .pool = pool});
  }

  void describe_card(TextLine& line) {
    const std::size_t card = line.size();
    builder_.trace().room_at_start = line.size_field("room=").value_or(card);
  }

  Builder builder_;
  Names names_;
  absl::flat_hash_set<BlockNumber> timed_;
  absl::flat_hash_set<std::uint64_t> retired_;
  std::set<std::uint64_t> used_pool_numbers_ = {0};
  std::set<PoolId> open_pools_;
  std::set<PoolId> capturing_;
};

void check_header(TextLine& line) {
  line.word("the header");
  const std::uint64_t version = line.number("the format's version");
  if (version == 0 || version > kTraceFormatVersion) {
    reject("the trace has format version {}, and this Caulk reads versions 1 to {}", version,
           kTraceFormatVersion);
  }
  line.finish();
}

int device_number(TextLine& line) {
  const std::uint64_t device = line.number("the device");
  if (device > std::numeric_limits<int>::max()) reject("there is no device {}", device);
  return static_cast<int>(device);
}

}  // namespace

bool is_text_trace(std::string_view text) {
  std::optional<TextLine> first = Lines(text).next();
  return first && first->word("the header") == kHeader;
}

std::vector<DeviceTrace> read_text_trace(std::string_view text) {
  std::map<int, DeviceReader> readers;
  Lines lines(text);
  try {
    if (std::optional<TextLine> header = lines.next()) check_header(*header);
    int device = 0;
    while (std::optional<TextLine> line = lines.next()) {
      const std::string_view verb = line->word("the event");
      if (verb == "device") {
        device = device_number(*line);
      } else {
        readers.try_emplace(device, device).first->second.read(verb, *line);
      }
      line->finish();
    }
  } catch (const Error& error) {
    reject("line {}: {}{}", lines.number(), error.what(),
           lines.is_terminated() ? "" : " (if the recording was killed here, delete this line)");
  }

  std::vector<DeviceTrace> traces;
  traces.reserve(readers.size());
  for (auto& [device, reader] : readers) traces.push_back(std::move(reader).finish());
  return traces;
}

}  // namespace caulk::trace

#include <bit>
#include <cstring>
#include <deque>

#include "allocator/history/pickle_opcodes.hpp"
#include "tools/trace/data/readers.hpp"
#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {
namespace {

using pickle::Opcode;

// `bytes` has at most 8.
std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

Value twos_complement(std::string_view bytes) {
  if (bytes.empty()) return {ValueKind::kInteger, 0};
  if (bytes.size() <= 8) {
    const std::size_t unused_bits = 64 - 8 * bytes.size();
    const auto shifted = static_cast<std::int64_t>(little_endian(bytes) << unused_bits);
    return {ValueKind::kInteger, static_cast<std::uint64_t>(shifted >> unused_bits)};
  }
  if (bytes.size() == 9 && bytes.back() == 0) {
    return {ValueKind::kInteger, little_endian(bytes.substr(0, 8))};
  }
  double value = static_cast<std::int8_t>(bytes.back());
  for (auto byte = bytes.rbegin() + 1; byte != bytes.rend(); ++byte) {
    value = value * 256 + static_cast<std::uint8_t>(*byte);
  }
  return {ValueKind::kReal, std::bit_cast<std::uint64_t>(value)};
}

// Python remembers every string and container, so an entry has to be small.
class Memo {
 public:
  std::size_t size() const { return entries_.size(); }
  std::size_t bytes_held() const { return (entries_.size() + numbers_.size()) * sizeof(Entry); }

  void put(std::size_t index, Value value) {
    if (is_number(value.kind)) numbers_.push_back(std::exchange(value.bits, numbers_.size()));
    const Entry entry{true, value.kind, static_cast<std::uint32_t>(value.bits)};
    if (index == entries_.size()) return entries_.push_back(entry);
    if (index > entries_.size()) entries_.resize(index + 1);
    entries_[index] = entry;
  }

  std::optional<Value> get(std::size_t index) const {
    const Entry entry = index < entries_.size() ? entries_[index] : Entry{};
    if (!entry.is_set) return std::nullopt;
    return Value{entry.kind, is_number(entry.kind) ? numbers_[entry.bits] : entry.bits};
  }

 private:
  struct Entry {
    bool is_set = false;
    ValueKind kind = ValueKind::kNone;
    std::uint32_t bits = 0;
  };

  static bool is_number(ValueKind kind) {
    return kind == ValueKind::kInteger || kind == ValueKind::kReal;
  }

  std::deque<Entry> entries_;
  std::deque<std::uint64_t> numbers_;
};

// Pickle's stack machine, less every instruction that could run code.
class Unpickler {
 public:
  Unpickler(Input& input, Tree& tree) : input_(input), tree_(tree) {}

  // Most instructions take a few cycles, so a call for each would double the time.
  [[gnu::flatten]] Value run() {
    constexpr std::size_t kStepsPerCheck = 1 << 14;
    for (std::size_t steps = 1;; ++steps) {
      opcode_at_ = input_.position();
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == Opcode::kStop) return tree_.current(top());
      step(opcode);
      if (steps % kStepsPerCheck == 0) check_memory(0);
    }
  }

 private:
  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kProto: return check_protocol(number(1));
      case kFrame: take(8); return;

      case kNone: return push({});
      case kNewTrue: return push({ValueKind::kBool, 1});
      case kNewFalse: return push({ValueKind::kBool, 0});
      case kBinInt1: return push({ValueKind::kInteger, number(1)});
      case kBinInt2: return push({ValueKind::kInteger, number(2)});
      case kBinInt: return push(twos_complement(take(4)));
      case kLong1: return push(twos_complement(counted(1)));
      case kLong4: return push(twos_complement(counted(4)));
      case kBinFloat: return push({ValueKind::kReal, __builtin_bswap64(number(8))});
      case kShortBinUnicode:
      case kShortBinBytes:
      case kShortBinString: return push(tree_.text(counted(1)));
      case kBinUnicode:
      case kBinBytes:
      case kBinString: return push(tree_.text(counted(4)));
      case kBinUnicode8:
      case kBinBytes8:
      case kByteArray8: return push(tree_.text(counted(8)));

      case kEmptyList:
      case kEmptyTuple:
      case kEmptySet: return push(tree_.container(ValueKind::kList));
      case kTuple1: return collect(ValueKind::kList, last(1));
      case kTuple2: return collect(ValueKind::kList, last(2));
      case kTuple3: return collect(ValueKind::kList, last(3));
      case kList:
      case kTuple:
      case kFrozenSet: return collect(ValueKind::kList, pop_mark());
      case kAppend: return extend(ValueKind::kList, last(1));
      case kAppends:
      case kAddItems: return extend(ValueKind::kList, pop_mark());
      case kEmptyDict: return push(tree_.container(ValueKind::kDict));
      case kDict: return collect(ValueKind::kDict, pop_mark());
      case kSetItem: return extend(ValueKind::kDict, last(2));
      case kSetItems: return extend(ValueKind::kDict, pop_mark());

      case kMark: return push_mark();
      case kPopMark: return stack_.resize(pop_mark());
      case kPop: return stack_.resize(last(1));
      case kDup: return push(top());
      case kMemoize: return memo_.put(memo_.size(), top());
      case kBinPut: return remember(number(1));
      case kLongBinPut: return remember(number(4));
      case kBinGet: return recall(number(1));
      case kLongBinGet: return recall(number(4));

      case kGlobal:
      case kStackGlobal:
      case kReduce:
      case kBuild:
      case kInst:
      case kObj:
      case kNewObj:
      case kNewObjEx:
      case kExt1:
      case kExt2:
      case kExt4:
      case kPersId:
      case kBinPersId:
        throw NotARecording(fmt::format(
            "the pickle names a global or asks to run Python code (at byte {}), as a model does "
            "and "
            "a memory snapshot never does; nothing was run",
            opcode_at_));
      default: damaged("an unknown instruction");
    }
  }

  [[noreturn, gnu::noinline]] void damaged(const char* what) const {
    reject("the pickle is damaged: {} at byte {}", what, opcode_at_);
  }

  static void check_protocol(std::uint64_t protocol) {
    if (protocol < 2 || protocol > 5) reject("pickle protocol {} is not one of 2 to 5", protocol);
  }

  void check_memory(std::size_t more) const {
    input_.check_memory(tree_.bytes_held() + memo_.bytes_held() +
                        stack_.capacity() * sizeof(Value) + more);
  }

  [[noreturn, gnu::noinline]] void cut_short() {
    reject("the pickle is cut short after {} bytes", input_.position() + input_.peek(0).size());
  }

  std::string_view take(std::size_t count) {
    const std::string_view ahead = input_.peek(count);
    if (ahead.size() < count) cut_short();
    input_.skip(count);
    return {ahead.data(), count};
  }

  std::uint64_t number(std::size_t width) { return little_endian(take(width)); }

  // Bytes that follow their count.
  std::string_view counted(std::size_t width) {
    const std::uint64_t count = number(width);
    if (count > kLongestText) damaged("a value of over 16 MiB");
    return take(count);
  }

  void push(Value value) { stack_.push_back(value); }
  Value top() const { return stack_[last(1)]; }

  // Where the top `count` values start. None may lie under an open mark.
  std::size_t last(std::size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) damaged("a missing value");
    return stack_.size() - count;
  }

  void push_mark() {
    if (marks_.size() == kDeepestNesting) {
      reject("the pickle nests over {} deep at byte {}", kDeepestNesting, opcode_at_);
    }
    marks_.push_back(stack_.size());
  }

  std::size_t pop_mark() {
    if (marks_.empty()) damaged("a missing mark");
    const std::size_t start = marks_.back();
    marks_.pop_back();
    return start;
  }

  void move_into(Value container, ValueKind kind, std::size_t start) {
    if (kind == ValueKind::kDict && (stack_.size() - start) % 2 != 0)
      damaged("a key without a value");
    if (!tree_.extend(container, kind, std::span(stack_).subspan(start))) {
      damaged("items without a container");
    }
    stack_.resize(start);
  }

  void collect(ValueKind kind, std::size_t start) {
    const Value container = tree_.container(kind);
    move_into(container, kind, start);
    push(container);
  }

  void extend(ValueKind kind, std::size_t start) {
    move_into(stack_[last(stack_.size() - start + 1)], kind, start);
  }

  void remember(std::size_t index) {
    // A writer numbers its entries from 0, and spends at least a byte on each.
    if (index > opcode_at_) damaged("a reference out of range");
    if (index > memo_.size()) check_memory((index - memo_.size()) * sizeof(std::uint64_t));
    memo_.put(index, top());
  }

  void recall(std::size_t index) {
    const std::optional<Value> value = memo_.get(index);
    if (!value) damaged("a reference to nothing");
    push(*value);
  }

  Input& input_;
  Tree& tree_;
  std::size_t opcode_at_ = 0;
  std::vector<Value> stack_;
  std::vector<std::size_t> marks_;
  Memo memo_;
};

}  // namespace

Value read_pickle(Input& input, Tree& tree) { return Unpickler(input, tree).run(); }

}  // namespace caulk::trace

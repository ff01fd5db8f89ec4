#include "tools/trace/pickle.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "tools/trace/reject.hpp"

namespace caulk::pickle {
namespace {

// The names are those of Python's pickletools.
enum class Opcode : std::uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kDup = '2',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kPersId = 'P',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kDict = 'd',
  kAppends = 'e',
  kBinGet = 'h',
  kInst = 'i',
  kLongBinGet = 'j',
  kList = 'l',
  kObj = 'o',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kExt1 = 0x82,
  kExt2 = 0x83,
  kExt4 = 0x84,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kLong4 = 0x8b,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kBinBytes8 = 0x8e,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kNewObjEx = 0x92,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
    value = value << 8 | static_cast<std::uint8_t>(*byte);
  }
  return value;
}

Value twos_complement(std::string_view bytes) {
  if (bytes.empty()) return std::int64_t{0};
  if (bytes.size() <= 8) {
    const std::size_t unused_bits = 64 - 8 * bytes.size();
    return static_cast<std::int64_t>(little_endian(bytes) << unused_bits) >> unused_bits;
  }
  if (bytes.size() == 9 && bytes.back() == 0) {
    return static_cast<std::int64_t>(little_endian(bytes.substr(0, 8)));
  }
  double value = static_cast<std::int8_t>(bytes.back());
  for (auto byte = bytes.rbegin() + 1; byte != bytes.rend(); ++byte) {
    value = value * 256 + static_cast<std::uint8_t>(*byte);
  }
  return value;
}

double big_endian_double(std::string_view bytes) {
  return std::bit_cast<double>(little_endian(std::string(bytes.rbegin(), bytes.rend())));
}

}  // namespace

// Pickle's stack machine, less every instruction that could run code.
class Document::Machine {
 public:
  Machine(Document& document, std::string_view bytes) : document_(document), bytes_(bytes) {}

  Value run() {
    for (;;) {
      opcode_at_ = position_;
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == Opcode::kStop) return top();
      step(opcode);
    }
  }

 private:
  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kProto: return check_protocol(number(1));
      case kFrame: take(8); return;

      case kNone: return push({});
      case kNewTrue: return push(true);
      case kNewFalse: return push(false);
      case kBinInt1: return push(static_cast<std::int64_t>(number(1)));
      case kBinInt2: return push(static_cast<std::int64_t>(number(2)));
      case kBinInt: return push(twos_complement(take(4)));
      case kLong1: return push(twos_complement(take(number(1))));
      case kLong4: return push(twos_complement(take(number(4))));
      case kBinFloat: return push(big_endian_double(take(8)));
      case kShortBinUnicode:
      case kShortBinBytes:
      case kShortBinString: return push(take(number(1)));
      case kBinUnicode:
      case kBinBytes:
      case kBinString: return push(take(number(4)));
      case kBinUnicode8:
      case kBinBytes8:
      case kByteArray8: return push(take(number(8)));

      case kEmptyList:
      case kEmptyTuple:
      case kEmptySet: return collect(document_.lists_, last(0));
      case kTuple1: return collect(document_.lists_, last(1));
      case kTuple2: return collect(document_.lists_, last(2));
      case kTuple3: return collect(document_.lists_, last(3));
      case kList:
      case kTuple:
      case kFrozenSet: return collect(document_.lists_, pop_mark());
      case kAppend: return extend<List>(last(1));
      case kAppends:
      case kAddItems: return extend<List>(pop_mark());
      case kEmptyDict: return collect(document_.dicts_, last(0));
      case kDict: return collect(document_.dicts_, pop_mark());
      case kSetItem: return extend<Dict>(last(2));
      case kSetItems: return extend<Dict>(pop_mark());

      case kMark: return marks_.push_back(stack_.size());
      case kPopMark: return stack_.resize(pop_mark());
      case kPop: return stack_.resize(last(1));
      case kDup: return push(top());
      case kMemoize: return remember(memo_.size());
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
        reject(
            "the pickle asks to run Python code (at byte {}), which a memory snapshot never does; "
            "nothing was run",
            opcode_at_);
      default: damaged("an unknown instruction");
    }
  }

  [[noreturn]] void damaged(const char* what) const {
    reject("the pickle is damaged: {} at byte {}", what, opcode_at_);
  }

  static void check_protocol(std::uint64_t protocol) {
    if (protocol < 2 || protocol > 5) reject("pickle protocol {} is not one of 2 to 5", protocol);
  }

  std::string_view take(std::size_t count) {
    if (count > bytes_.size() - position_) {
      reject("the pickle is cut short after {} bytes", bytes_.size());
    }
    return bytes_.substr(std::exchange(position_, position_ + count), count);
  }

  std::uint64_t number(std::size_t width) { return little_endian(take(width)); }

  void push(Value value) { stack_.push_back(value); }
  const Value& top() const { return stack_[last(1)]; }

  // Where the top `count` values start. None may lie under an open mark.
  std::size_t last(std::size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) damaged("a missing value");
    return stack_.size() - count;
  }

  std::size_t pop_mark() {
    if (marks_.empty()) damaged("a missing mark");
    const std::size_t start = marks_.back();
    marks_.pop_back();
    return start;
  }

  void move_into(List& list, std::size_t start) {
    list.items.insert(list.items.end(), stack_.begin() + static_cast<std::ptrdiff_t>(start),
                      stack_.end());
    stack_.resize(start);
  }

  void move_into(Dict& dict, std::size_t start) {
    if ((stack_.size() - start) % 2 != 0) damaged("a key without a value");
    if (dict.items.empty()) dict.items.reserve((stack_.size() - start) / 2);
    for (std::size_t i = start; i < stack_.size(); i += 2) {
      dict.items.emplace_back(stack_[i], stack_[i + 1]);
    }
    stack_.resize(start);
  }

  template <typename Container>
  void collect(std::deque<Container>& store, std::size_t start) {
    move_into(store.emplace_back(), start);
    push(&store.back());
  }

  template <typename Container>
  void extend(std::size_t start) {
    Container* const* target = std::get_if<Container*>(&stack_[last(stack_.size() - start + 1)]);
    if (target == nullptr) damaged("items without a container");
    move_into(**target, start);
  }

  void remember(std::size_t index) {
    // A writer numbers its entries from 0, and spends at least a byte on each.
    if (index > position_) damaged("a reference out of range");
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = top();
  }

  void recall(std::size_t index) {
    const std::optional<Value> value = index < memo_.size() ? memo_[index] : std::nullopt;
    if (!value) damaged("a reference to nothing");
    push(*value);
  }

  Document& document_;
  const std::string_view bytes_;
  std::size_t position_ = 0;
  std::size_t opcode_at_ = 0;
  std::vector<Value> stack_;
  std::vector<std::size_t> marks_;
  std::vector<std::optional<Value>> memo_;
};

const Value* Dict::find(std::string_view key) const {
  // Where a key repeats, Python keeps the last.
  const auto item = std::find_if(items.rbegin(), items.rend(),
                                 [&](const auto& each) { return each.first == Value(key); });
  return item == items.rend() || item->second == Value() ? nullptr : &item->second;
}

bool is_pickle(std::string_view bytes) {
  return bytes.starts_with(static_cast<char>(Opcode::kProto));
}

Document::Document(std::string_view bytes)
    : size_in_bytes_(bytes.size()), root_(Machine(*this, bytes).run()) {}

}  // namespace caulk::pickle

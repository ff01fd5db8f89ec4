// A message is read as an opening and a set of clauses, so that any part may be missing.
#include "tools/explain/scanner.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace caulk::diagnose {
namespace {

struct OtherProcess {};

struct Pattern {
  // Spaces are ignored, and SIZE is a number with its unit.
  Pattern(const char* text, std::variant<Form, Field, OtherProcess> what, const char* version = "")
      : expression("(?i)" +
                   absl::StrReplaceAll(
                       text, {{" ", ""}, {"SIZE", R"((\d+(?:\.\d+)?)(bytes|[KMGTPE]i?B|B))"}})),
        meaning(what),
        torch_version(version) {}

  RE2 expression;
  std::variant<Form, Field, OtherProcess> meaning;
  const char* torch_version;
};

const std::deque<Pattern>& patterns() {
  static const std::deque<Pattern> all = [] {
    std::deque<Pattern> made;
    const auto add = [&](auto... parts) { made.emplace_back(parts...); };
    add("(CUDA|HIP|XPU|NPU|MUSA|MLU) out of memory", Form::kAllocator);
    add("(MPS) backend out of memory", Form::kMetal);
    add("Allocation on device", Form::kAsync);
    add("allocate more than 1EB", Form::kExabyte);
    add("can NOT allocate memory block", Form::kBlockLimit);
    add("memory (?:allocation|mapping) failed with OOM", Form::kRetry);
    add("DefaultCPUAllocator: (?:can ?not|cant|not enough)", Form::kHost);
    add(R"((CUDA|HIP) error: out of memory|error \(2\) : out of memory|CU[A-Z]+_STATUS_ALLOC(?:ATION)?_FAILED)"
        "|Cuda failure 2? out of memory|(?:cuda|hip)Error(?:MemoryAllocation|OutOfMemory)"
        "|CUDA_ERROR_OUT_OF_MEMORY|bad_alloc: out_of_memory|OutOfMemoryError:",
        Form::kBare);

    add("(?:Tried to allocate|trying to (?:allocate|map)|Requested:) SIZE", Field::kRequested);
    add("SIZE total capacity;", Field::kTotal, "2.0 or older");
    add("total capacty of SIZE", Field::kTotal, "2.1");
    add("(?:total capacity of|Device limit:|B free of) SIZE", Field::kTotal);
    add(R"(\d , total: (\d+)\))", Field::kTotal);
    add("SIZE (?:free;|is free|free of)", Field::kFree);
    add(R"(according to CUDA\): SIZE)", Field::kFree);
    add(R"(bytes \(free: (\d+),)", Field::kFree);
    add("SIZE (?:already allocated|is allocated)", Field::kAllocated);
    add("(?:Currently|MPS) allocated: SIZE", Field::kAllocated);
    add("SIZE reserved in total", Field::kReserved);
    add("Caulk has reserved SIZE", Field::kReserved);
    add(R"(SIZE (?:cached\)|is reserved by))", Field::kReservedUnallocated);
    add("this process has SIZE", Field::kProcessInUse);
    add("SIZE allocated in private pools", Field::kPrivatePools);
    add("SIZE allowed;", Field::kAllowed);
    add(R"((?:max allowed:|memory fraction\):|Its limit is) SIZE)", Field::kAllowed);
    add(R"([GNX]PU (\d{1,4}) (?:;|has))", Field::kDevice);
    add(R"(device (\d{1,4}) (?:would|while))", Field::kDevice);
    add(R"((?:Process \d+ has|other allocations:) SIZE)", OtherProcess());
    return made;
  }();
  return all;
}

struct Token {
  std::size_t begin = 0;
  std::size_t end = 0;
  const Pattern* pattern = nullptr;
  std::string first;
  std::string unit;
};

std::vector<Token> tokens_in(const std::string& text) {
  std::vector<Token> tokens;
  for (const Pattern& pattern : patterns()) {
    std::array<re2::StringPiece, 3> groups;
    for (std::size_t at = 0;
         pattern.expression.Match(text, at, text.size(), RE2::UNANCHORED, groups.data(), 3);) {
      const auto begin = static_cast<std::size_t>(groups[0].data() - text.data());
      at = begin + groups[0].size();
      tokens.push_back({begin, at, &pattern, std::string(groups[1]),
                        groups[2].empty() ? "B" : std::string(groups[2])});
    }
  }
  std::ranges::stable_sort(tokens, {}, &Token::begin);
  return tokens;
}

class Assembler {
 public:
  Assembler(const std::string& source, const Strand& strand, std::vector<Message>& messages)
      : source_(source), strand_(strand), messages_(messages) {}

  void add(const Token& token) {
    // Longer than any wording between two clauses.
    constexpr std::size_t kWidestGap = 200;
    if (token.begin > end_ + kWidestGap) close();
    if (const Form* const form = std::get_if<Form>(&token.pattern->meaning)) {
      open(token, *form);
    } else {
      fill(token);
    }
    end_ = std::max(end_, token.end);
  }

  void close() {
    constexpr std::size_t kTraceback = 1500;
    if (!message_) return;
    // Stray clauses in other text are no message.
    const auto is_set = [](const std::optional<std::size_t>& field) { return field.has_value(); };
    if (has_opening_ || std::ranges::count_if(message_->fields, is_set) >= 3 || says_tried_) {
      const std::size_t start = std::max(earlier_end_, begin_ - std::min(begin_, kTraceback));
      if (message_->form != Form::kRetry)
        message_->context = strand_.text.substr(start, end_ - std::min(start, end_));
      messages_.push_back(std::move(*message_));
      if (has_fields_) earlier_end_ = end_;
    }
    message_.reset();
  }

 private:
  Message& current(const Token& token) {
    if (message_) return *message_;
    begin_ = token.begin;
    has_opening_ = has_fields_ = says_tried_ = false;
    return message_.emplace(
        Message{.form = Form::kAllocator, .source = source_, .line = strand_.line_at(token.begin)});
  }

  // An opening may be said twice over, as the exception's type and then its text.
  void open(const Token& token, Form form) {
    if (has_fields_) close();
    Message& message = current(token);
    if (!has_opening_ || form != Form::kBare) message.form = form;
    if (!token.first.empty()) message.backend = absl::AsciiStrToUpper(token.first);
    has_opening_ = true;
  }

  void fill(const Token& token) {
    const std::optional<std::size_t> value = size_in(token.first, token.unit);
    const Field* const field = std::get_if<Field>(&token.pattern->meaning);
    if (field != nullptr && message_ && (*message_)[*field]) close();
    Message& message = current(token);
    has_fields_ = true;
    says_tried_ |= strand_.text.compare(token.begin, 5, "Tried") == 0;
    if (message.form == Form::kBare) message.form = Form::kAllocator;
    if (*token.pattern->torch_version != 0) message.torch_version = token.pattern->torch_version;
    if (field != nullptr) message[*field] = value;
    if (field == nullptr && value) message.other_processes.push_back(*value);
  }

  const std::string& source_;
  const Strand& strand_;
  std::vector<Message>& messages_;
  std::optional<Message> message_;
  bool has_opening_ = false;
  bool has_fields_ = false;
  bool says_tried_ = false;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t earlier_end_ = 0;
};

}  // namespace

std::vector<Message> find_messages(const Paste& paste) {
  std::vector<Message> messages;
  for (const auto& [source, strand] : paste.strands) {
    for (const Message& table : strand.tables) {
      if (table[Field::kAllocated] || table[Field::kOoms])
        messages.emplace_back(table).source = source;
    }
    Assembler assembler(source, strand, messages);
    for (const Token& token : tokens_in(strand.text)) assembler.add(token);
    assembler.close();
  }
  std::ranges::stable_sort(messages, {}, &Message::line);
  return messages;
}

}  // namespace caulk::diagnose

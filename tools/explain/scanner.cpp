// A message is read as an opening and a set of clauses, so that any part may be missing.
#include "tools/explain/scanner.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "tools/explain/thresholds.hpp"
#include "tools/explain/wordings.hpp"

namespace caulk::explain {
namespace {

struct Pattern {
  explicit Pattern(const Wording& its_wording)
      : wording(its_wording),
        expression("(?i)" + absl::StrReplaceAll(
                                wording.pattern,
                                {{" ", ""}, {"SIZE", R"((\d+(?:\.\d+)?)(bytes|[KMGTPE]i?B|B))"}})) {
  }

  const Wording& wording;
  RE2 expression;
};

const std::deque<Pattern>& patterns() {
  static const std::deque<Pattern> all(wordings().begin(), wordings().end());
  return all;
}

struct Token {
  std::size_t begin = 0;
  std::size_t end = 0;
  const Wording* wording = nullptr;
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
      tokens.push_back({begin, at, &pattern.wording, std::string(groups[1]),
                        groups[2].empty() ? "B" : std::string(groups[2])});
    }
  }
  std::ranges::stable_sort(tokens, {}, &Token::begin);
  return tokens;
}

class Assembler {
 public:
  Assembler(std::optional<Source> source, const Strand& strand, std::vector<Message>& messages)
      : source_(source), strand_(strand), messages_(messages) {}

  void add(const Token& token) {
    if (token.begin > end_ + kWidestGap) close();
    std::visit([&, this](auto meaning) { this->take(token, meaning); }, token.wording->meaning);
    end_ = std::max(end_, token.end);
  }

  void close() {
    if (!message_) return;
    const auto is_set = [](const std::optional<std::size_t>& field) { return field.has_value(); };
    const auto clauses = static_cast<std::size_t>(std::ranges::count_if(message_->fields, is_set));
    if (has_opening_ || clauses >= kFewestClauses || says_tried_) {
      const std::size_t start = std::max(earlier_end_, begin_ - std::min(begin_, kTracebackLength));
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
  void take(const Token& token, Form form) {
    if (has_fields_) close();
    Message& message = current(token);
    if (!has_opening_ || form != Form::kBare) message.form = form;
    if (!token.first.empty()) message.backend = absl::AsciiStrToUpper(token.first);
    has_opening_ = true;
  }

  void take(const Token& token, Field field) {
    if (message_ && message_->has(field)) close();
    with_figure(token)[field] = size_in(token.first, token.unit);
  }

  void take(const Token& token, OtherProcess /*meaning*/) {
    Message& message = with_figure(token);
    if (const auto size = size_in(token.first, token.unit))
      message.other_processes.push_back(*size);
  }

  // These three only add to a message that has begun.
  void take(const Token& /*token*/, SignOfCaulk /*meaning*/) {
    if (message_ && message_->form == Form::kAllocator) message_->form = Form::kCaulk;
  }

  void take(const Token& /*token*/, Verdict verdict) {
    if (message_ && message_->form == Form::kCaulk && !message_->stated_verdict)
      message_->stated_verdict = verdict;
  }

  void take(const Token& /*token*/, Stranding stranding) {
    if (message_ && message_->form == Form::kCaulk) message_->stranding = stranding;
  }

  Message& with_figure(const Token& token) {
    Message& message = current(token);
    has_fields_ = true;
    says_tried_ |= std::string_view(strand_.text).substr(token.begin).starts_with("Tried");
    if (message.form == Form::kBare) message.form = Form::kAllocator;
    if (token.wording->torch_versions) message.torch_versions = token.wording->torch_versions;
    return message;
  }

  const std::optional<Source> source_;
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

}  // namespace caulk::explain

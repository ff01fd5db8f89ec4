// A message is read as an opening and a set of clauses, so that any part may be missing.
#include "tools/logs/parser.hpp"

#include <algorithm>
#include <variant>

#include "absl/strings/ascii.h"
#include "tools/logs/grammar.hpp"
#include "tools/logs/limits.hpp"
#include "tools/logs/sizes.hpp"

namespace caulk::logs {
namespace {

std::size_t back_from(std::size_t offset, std::size_t distance) {
  return offset - std::min(offset, distance);
}

bool is_plain(Form form) { return form == Form::kBare || form == Form::kMention; }

std::optional<std::size_t> size_of(const Token& token) {
  return size_in(token.first, token.second.empty() ? "B" : token.second);
}

class Parser {
 public:
  // Messages that begin at `horizon` or later are left for another time.
  Parser(const SourceText& buffer, std::size_t horizon, std::vector<Message>& messages)
      : buffer_(buffer), horizon_(horizon), messages_(messages) {}

  void add(const Token& token) {
    if (token.begin > end_ + kWidestGap) close();
    // One opening may lie within another, as "out of memory" does in "CUDA out of memory".
    if (message_ && token.rule->opens_a_message() && token.begin < end_) return;
    std::visit([&, this](auto meaning) { this->take(token, meaning); }, token.rule->meaning);
    end_ = std::max(end_, token.end);
  }

  void close() {
    if (message_ && begin_ < horizon_) {
      if (is_a_message()) emit_message();
      read_up_to_ = end_;
    }
    message_.reset();
  }

  std::size_t read_up_to() const { return read_up_to_; }

 private:
  bool is_a_message() const {
    const auto is_set = [](const std::optional<std::size_t>& field) { return field.has_value(); };
    const auto clauses = static_cast<std::size_t>(std::ranges::count_if(message_->fields, is_set));
    return has_opening_ || clauses >= kFewestClauses || says_tried_;
  }

  void emit_message() {
    Message& message = messages_.emplace_back(std::move(*message_));
    if (message.form == Form::kRetry) return;
    const std::size_t start = start_of_traceback();
    message.context = buffer_.text.substr(start, back_from(end_, start));
    const bool may_be_anyones = is_plain(message.form) || message.form == Form::kNotice;
    if (may_be_anyones && message.library == Library::kPyTorch)
      message.library = library_in(message.context, buffer_.text.substr(end_, kWidestGap));
    if (!has_fields_) return;
    if (is_plain(message.form))
      message.form = message.library == Library::kPyTorch ? Form::kAllocator : Form::kBare;
    earlier_end_ = end_;
  }

  std::size_t start_of_traceback() const {
    const std::size_t earliest = std::max(earlier_end_, back_from(begin_, kLongestTraceback));
    const std::string_view before =
        std::string_view(buffer_.text).substr(earliest, back_from(begin_, earliest));
    const std::size_t title = before.rfind("Traceback(mostrecent");
    if (title != std::string_view::npos) return earliest + title;
    return std::max(earliest, back_from(begin_, kUntitledTraceback));
  }

  Message& current(const Token& token) {
    if (message_) return *message_;
    begin_ = token.begin;
    has_opening_ = has_fields_ = says_tried_ = false;
    return message_.emplace(
        Message{.form = Form::kAllocator, .line = buffer_.line_around(token.begin)->second});
  }

  // An opening may be said twice over, as the exception's type and then its text.
  void open(const Token& token, Form form, Notice notice) {
    const bool is_another =
        message_ && !is_plain(form) && !is_plain(message_->form) && message_->notice != notice;
    if (has_fields_ || is_another) close();
    Message& message = current(token);
    if (!has_opening_ || message.form == Form::kMention || form != Form::kBare) {
      message.form = form;
      message.notice = notice;
    }
    if (message.library == Library::kPyTorch) message.library = token.rule->library;
    has_opening_ = true;
  }

  void take(const Token& token, Form form) {
    if (form == Form::kMention && message_) return;
    // A vague notice must not hide the plain words that follow it.
    if (form == Form::kBare && message_ && is_weaker_than_bare(message_->notice) &&
        token.rule->library == Library::kPyTorch)
      close();
    open(token, form, Notice::kNone);
    if (!token.first.empty()) message_->backend = absl::AsciiStrToUpper(token.first);
  }

  void take(const Token& token, Notice notice) {
    if (message_ && message_->form == Form::kBare && is_weaker_than_bare(notice)) close();
    open(token, Form::kNotice, notice);
  }

  void take(const Token& token, Field field) {
    if (message_ && message_->has(field)) close();
    Message& message = with_figure(token);
    message[field] = size_of(token);
    if (field == Field::kRequested && !message.has(field)) message.form = Form::kExabyte;
  }

  void take(const Token& token, OtherProcess /*meaning*/) {
    Message& message = with_figure(token);
    const std::optional<std::size_t> size = size_of(token);
    if (size && message.other_processes.size() < kMostRowsOfMonitor)
      message.other_processes.push_back(*size);
  }

  void take(const Token& token, TensorShape /*meaning*/) {
    with_figure(token)[Field::kRequested] = tensor_size(token.first, token.second);
  }

  void take(const Token& /*token*/, Amendment amendment) {
    // With no opening before it, there is nothing to amend.
    if (!message_) return;
    message_->form = amendment.form;
    message_->notice = amendment.notice;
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
    says_tried_ |= std::string_view(buffer_.text).substr(token.begin).starts_with("Tried");
    if (token.rule->torch_versions) message.torch_versions = token.rule->torch_versions;
    return message;
  }

  const SourceText& buffer_;
  const std::size_t horizon_;
  std::vector<Message>& messages_;
  std::optional<Message> message_;
  bool has_opening_ = false;
  bool has_fields_ = false;
  bool says_tried_ = false;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t earlier_end_ = 0;
  std::size_t read_up_to_ = 0;
};

}  // namespace

void parse_messages(SourceText& buffer, bool has_ended, std::vector<Message>& messages) {
  const std::size_t horizon =
      has_ended ? kUnlimited : back_from(buffer.text.size(), kLongestMessage);
  Parser parser(buffer, horizon, messages);
  for (const Token& token : tokens_in(buffer.text)) parser.add(token);
  parser.close();
  if (!has_ended)
    buffer.forget_before(std::max(parser.read_up_to(), back_from(horizon, kLongestTraceback)));
}

}  // namespace caulk::logs

#include <array>
#include <bit>
#include <iterator>
#include <nlohmann/json.hpp>

#include "tools/trace/data/readers.hpp"
#include "tools/trace/limits.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::trace {
namespace {

using Json = nlohmann::json;

// An input, as the parser's iterator.
class Bytes {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  // With no input, this is the end iterator.
  explicit Bytes(Input* input = nullptr) : input_(input) {}

  char operator*() const { return input_->peek(1).front(); }
  Bytes& operator++() {
    input_->skip(1);
    return *this;
  }
  bool operator==(const Bytes& /*end*/) const { return input_->peek(1).empty(); }

 private:
  Input* input_;
};

class Handler final : public Json::json_sax_t {
 public:
  Handler(Input& input, Tree& tree) : input_(input), tree_(tree) {}

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({ValueKind::kBool, value ? 1U : 0U}); }
  bool number_unsigned(std::uint64_t value) override { return add({ValueKind::kInteger, value}); }
  bool number_integer(std::int64_t value) override {
    return number_unsigned(static_cast<std::uint64_t>(value));
  }
  bool number_float(double value, const std::string& /*text*/) override {
    return add({ValueKind::kReal, std::bit_cast<std::uint64_t>(value)});
  }
  bool string(std::string& text) override { return add(bounded(text)); }
  bool binary(binary_t& /*bytes*/) override { return null(); }

  bool start_object(std::size_t /*size*/) override { return open(ValueKind::kDict); }
  bool key(std::string& text) override {
    open_.back().key = bounded(text);
    return true;
  }
  bool end_object() override { return close(); }
  bool start_array(std::size_t /*size*/) override { return open(ValueKind::kList); }
  bool end_array() override { return close(); }

  bool parse_error(std::size_t /*position*/, const std::string& token,
                   const Json::exception& /*error*/) override {
    if (input_.peek(1).empty()) reject("the JSON is cut short after {} bytes", input_.position());
    reject(
        "the JSON is damaged at byte {}, near {}", input_.position(),
        excerpt(std::string_view(token).substr(token.size() - std::min<size_t>(token.size(), 30))));
  }

  Value root;

 private:
  Value bounded(const std::string& text) {
    if (text.size() > kLongestText)
      reject("the JSON has a string of over {} MiB at byte {}", kLongestText / kMiB,
             input_.position());
    return tree_.text(text);
  }

  struct Open {
    Value container;
    Value key;
  };

  bool open(ValueKind kind) {
    if (open_.size() == kDeepestNesting) {
      reject("the JSON nests over {} deep at byte {}", kDeepestNesting, input_.position());
    }
    open_.push_back({tree_.container(kind), {}});
    return true;
  }

  bool close() {
    const Value container = open_.back().container;
    open_.pop_back();
    return add(container);
  }

  bool add(Value value) {
    constexpr std::size_t kValuesPerCheck = 1 << 14;
    if (++values_ % kValuesPerCheck == 0) input_.check_memory(tree_.bytes_held());
    if (open_.empty()) {
      root = value;
      return true;
    }
    const auto [container, key] = open_.back();
    const std::array pair = {key, value};
    return tree_.extend(container, container.kind,
                        std::span(pair).last(container.kind == ValueKind::kDict ? 2 : 1));
  }

  Input& input_;
  Tree& tree_;
  std::vector<Open> open_;
  std::size_t values_ = 0;
};

}  // namespace

Value read_json(Input& input, Tree& tree) {
  tree.expect_no_references();
  Handler handler(input, tree);
  Json::sax_parse(Bytes(&input), Bytes(), &handler);
  return handler.root;
}

}  // namespace caulk::trace

// The labels that a thread's events carry.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace caulk::torch {

struct Caption {
  std::string compile_context = "N/A";
  std::string metadata;
};

class Labels {
 public:
  // Never destroyed, since a thread frees tensors while it exits.
  static Labels& of_this_thread() {
    if (mine() == nullptr) mine() = new Labels;
    return *mine();
  }

  // Shared by the events until a label changes. Null on a thread that has set none.
  static std::shared_ptr<const Caption> current() {
    return mine() != nullptr ? mine()->caption_ : nullptr;
  }

  // It lasts until this thread changes a label.
  static std::string_view current_metadata() {
    const Labels* const labels = mine();
    if (labels == nullptr || labels->caption_ == nullptr) return {};
    return labels->caption_->metadata;
  }

  // The calling thread's caption, with `metadata` in place of its own.
  static std::shared_ptr<const Caption> current_with(std::string metadata) {
    Caption caption = current() != nullptr ? *current() : Caption{};
    caption.metadata = std::move(metadata);
    return std::make_shared<const Caption>(std::move(caption));
  }

  void push_compile_context(std::string context) {
    compile_contexts_.push_back(std::move(context));
    renew(metadata());
  }

  void pop_compile_context() {
    if (compile_contexts_.empty()) return;
    compile_contexts_.pop_back();
    renew(metadata());
  }

  std::string metadata() const { return caption_ != nullptr ? caption_->metadata : ""; }
  void set_metadata(std::string text) { renew(std::move(text)); }

 private:
  static Labels*& mine() {
    thread_local Labels* labels = nullptr;
    return labels;
  }

  void renew(std::string text) {
    Caption caption{.metadata = std::move(text)};
    if (!compile_contexts_.empty()) caption.compile_context = compile_contexts_.back();
    caption_ = std::make_shared<const Caption>(std::move(caption));
  }

  std::vector<std::string> compile_contexts_;
  std::shared_ptr<const Caption> caption_;
};

}  // namespace caulk::torch

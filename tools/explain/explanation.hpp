// What `explain` found.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tools/diagnose/diagnosis.hpp"
#include "tools/explain/message.hpp"
#include "tools/diagnose/platform.hpp"
#include "tools/trace/io/input.hpp"

namespace caulk::diagnose {

struct Explanation {
  Message message;
  // Its headline is a whole sentence, and its facts are shares of the card.
  Finding finding;
  // What the message cannot show, and how to find out.
  std::vector<std::string> limits{};
  // How often the log says the same, and who says it.
  std::size_t count = 1;
  std::vector<std::string> sources{};
  // How it differs from the other ranks' messages; empty if it does not.
  std::string oddity{};
};

Explanation explain_message(const Message& message, const Platform& platform);
Explanation explain_table(const Message& table, const Platform& platform);

// Those with figures come first, and warnings that the program survived come last, as one.
// Throws `Error` if there is no message.
std::vector<Explanation> explain(trace::Input& input);

}  // namespace caulk::diagnose

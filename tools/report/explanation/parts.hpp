// The parts that an account is put together from, by the file that words them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/report/explanation/account.hpp"

namespace caulk::report::explanation {

// Each `describe` gives the headline, and adds its own evidence and advice.

// requests.cpp: the fault is in the one request.
void describe(const explain::OversizedRequest& finding, const Explanation& whole, Account& account);
void describe(const explain::TensorTooLong& finding, const Explanation& whole, Account& account);

// settings.cpp: a setting can cure it.
void describe(const explain::CapReached& finding, const Explanation& whole, Account& account);
void describe(const explain::Fragmentation& finding, const Explanation& whole, Account& account);
// The setting of PyTorch's that works against fragmentation on that platform.
std::string how_to_defragment(const diagnose::Platform& platform);

// full_card.cpp: the memory is in use.
void describe(const explain::CardFull& finding, const Explanation& whole, Account& account);
void describe(const explain::HeldOutside& finding, const Explanation& whole, Account& account);
void describe(const explain::HeldByMetal& finding, const Explanation& whole, Account& account);

// doubts.cpp: the message shows no cause on the card.
void describe(const explain::RefusedThoughFree& finding, const Explanation& whole,
              Account& account);
void describe(const explain::TooFewFigures& finding, const Explanation& whole, Account& account);
void describe(const explain::HostFull& finding, const Explanation& whole, Account& account);
void describe(const explain::Retried& finding, const Explanation& whole, Account& account);

// summary_table.cpp. It gives the bars too.
void describe(const explain::TableReading& finding, const Explanation& whole, Account& account);

// card_shares.cpp: the bars of a message, and evidence on any figure that is odd.
void draw_card(const Explanation& whole, Account& account);

// phase_advice.cpp
std::string_view advice_for(explain::Phase phase);

// limits.cpp
std::vector<std::string> limits_of(const Explanation& whole);

}  // namespace caulk::report::explanation

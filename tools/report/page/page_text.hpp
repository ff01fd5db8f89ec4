// Text from a recording, which could be anything, on its way into the page.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace caulk::report {

// As many whole characters as fit in `most_page_bytes`, and then an ellipsis if there were more.
std::string cut_short(std::string_view text, std::size_t most_page_bytes);

// A name, a place or a line of source: printable, and no longer than a reader can use.
std::string page_label(std::string_view text);
// A path made printable and short. It loses its start, and not its end.
std::string page_path(std::string_view path);

// No less than the bytes that the text takes in the page, once it is escaped.
std::size_t size_in_page(std::string_view text);

}  // namespace caulk::report

#include "allocator/history/encoder.hpp"

#include <charconv>
#include <limits>

namespace caulk::events {
namespace {

void put(std::string& out, std::string_view prefix, std::uint64_t number, int base = 10) {
  std::array<char, std::numeric_limits<std::uint64_t>::digits10 + 1> digits{};
  const auto written = std::to_chars(digits.data(), digits.data() + digits.size(), number, base);
  out.append(prefix).append(digits.data(), static_cast<std::size_t>(written.ptr - digits.data()));
}

void put_unless_zero(std::string& out, std::string_view key, std::uint64_t number) {
  if (number != 0) put(out, key, number);
}

void put_field(std::string& out, Field field, const Values& values) {
  const auto pool = static_cast<std::uint64_t>(values.pool);
  switch (field) {
    case Field::kNone: break;
    case Field::kName: put(out, " 0x", values.name, 16); break;
    case Field::kSize: put(out, " ", values.size); break;
    case Field::kStream: put(out, " ", values.stream); break;
    case Field::kPool: put(out, " ", pool); break;
    case Field::kPoolKind:
      out.append(" ").append(kPoolKindWords.at(static_cast<std::size_t>(values.pool_kind)));
      break;
    case Field::kText: out.append(" ").append(values.text); break;
    case Field::kStreamAndPoolKeys:
      put_unless_zero(out, " stream=", values.stream);
      put_unless_zero(out, " pool=", pool);
      break;
    case Field::kStackKey: put_unless_zero(out, " stack=", values.stack); break;
    case Field::kFullSizeKey: put_unless_zero(out, " block=", values.full_size); break;
    case Field::kMemoryFlags:
      out.append(values.is_small ? " small" : "").append(values.is_pages ? " pages" : "");
      break;
    case Field::kRoomOrUnknown:
      if (!values.room) out.append(" room=unknown");
      [[fallthrough]];
    case Field::kRoomKey:
      if (values.room) put(out, " room=", *values.room);
      break;
  }
}

}  // namespace

void encode(const Row& row, const Values& values, std::string& out) {
  out.append(row.word);
  for (const Field field : row.fields) put_field(out, field, values);
}

void encode(const Shortage& shortage, std::string& out) {
  const Shortage defaults;
  out.append(kShortageWord);
  for (const auto& [key, member] : kShortageFigures) {
    if (shortage.*member != defaults.*member)
      put(out.append(" ").append(key), "=", shortage.*member);
  }
  if (shortage.during_capture) out.append(" ").append(kDuringCaptureKey).append("=true");
}

}  // namespace caulk::events

#include "tools/replay/policies/peer.hpp"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "caulk/sizes.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::replay {
namespace {

// Runs a parser, and puts the key in front of its error.
template <typename Parser>
auto parse_value(const std::string& key, const std::string& text, Parser parse) try {
  return parse(text);
} catch (const Error& error) {
  reject("{}: {}", key, error.what());
}

}  // namespace

PeerSettings::PeerSettings(std::string_view text) {
  const std::string whole(text);
  for (const absl::string_view item : absl::StrSplit(whole, ',', absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
    values_[std::string(absl::StripAsciiWhitespace(parts.first))] =
        std::string(absl::StripAsciiWhitespace(parts.second));
  }
}

std::optional<std::string> PeerSettings::take(const std::string& key) {
  known_keys_ += (known_keys_.empty() ? "" : ", ") + key;
  const auto value = values_.extract(key);
  return value ? std::optional(value.mapped()) : std::nullopt;
}

std::size_t PeerSettings::size(const std::string& key, std::size_t fallback) {
  const std::optional<std::string> text = take(key);
  return text ? std::min(parse_value(key, *text, parse_size), kMaxRequest) : fallback;
}

Amount PeerSettings::amount(const std::string& key, std::size_t fallback) {
  const std::optional<std::string> text = take(key);
  if (!text) return {.bytes = fallback};
  const Amount amount = parse_value(key, *text, parse_amount);
  return {std::min(amount.bytes, kMaxRequest), amount.share};
}

void PeerSettings::finish() const {
  if (values_.empty()) return;
  reject("unknown option {}; there are {}", excerpt(values_.begin()->first), known_keys_);
}

std::optional<Address> PeerPolicy::allocate(std::size_t size, Stream stream, PoolId /*pool*/) {
  const DeviceScope scope(*device_);
  const std::optional<Piece> piece = take(size, stream);
  if (!piece) return std::nullopt;
  live_[piece->address] = {piece->size, stream};
  allocated_.raise(piece->size);
  return piece->address;
}

void PeerPolicy::free(Address address) {
  const DeviceScope scope(*device_);
  const Live block = std::move(live_.extract(address).mapped());
  for (const Stream other : block.other_streams) order(block.stream, other);
  allocated_.current -= block.size;
  give_back({address, block.size}, block.stream);
}

void PeerPolicy::record_stream(Address address, Stream stream) {
  live_.at(address).other_streams.push_back(stream);
}

std::size_t PeerPolicy::card_size() const {
  return round_down(device_->peek_memory().total, 2 * kMiB);
}

std::optional<Address> PeerPolicy::obtain(std::size_t size) {
  if (reserved_.current + size > limit_) return std::nullopt;
  const std::optional<Address> address = device_->allocate_segment(size);
  if (!address) return std::nullopt;
  reserved_.raise(size);
  announce({.is_obtained = true, .address = *address, .size = size});
  return address;
}

void PeerPolicy::release(Piece segment) {
  device_->synchronize();
  device_->free_segment(segment.address);
  reserved_.current -= segment.size;
  announce({.address = segment.address, .size = segment.size});
}

void PeerPolicy::order(Stream waiter, Stream earlier) {
  if (waiter == earlier) return;
  const Event event = device_->create_event();
  device_->record_event(event, earlier);
  device_->order_after(waiter, event);
  device_->destroy_event(event);
}

}  // namespace caulk::replay

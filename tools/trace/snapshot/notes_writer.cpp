#include "tools/trace/snapshot/notes_writer.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "tools/trace/limits.hpp"
#include "tools/trace/note_fields.hpp"

namespace caulk::trace {
namespace {

// An address stands for a block only while that is live.
struct NamedAddresses {
  // The first op that frees a named block, or the end.
  std::size_t valid_until = 0;
  // By holder.
  std::vector<std::vector<std::size_t>> addresses;
};

NamedAddresses named_addresses(const DeviceTrace& device) {
  NamedAddresses named{.addresses = std::vector<std::vector<std::size_t>>(device.holders.size())};
  for (; named.valid_until < device.ops.size(); ++named.valid_until) {
    const Op& op = device.ops[named.valid_until];
    if (op.kind != Action::kAllocate && op.kind != Action::kFree) continue;
    const auto holder = device.holder_of.find(op.block);
    if (holder == device.holder_of.end()) continue;
    if (op.kind == Action::kFree) break;
    named.addresses[holder->second].push_back(raw(op.address));
  }
  return named;
}

class NotesWriter {
 public:
  explicit NotesWriter(pickle::Writer& out) : out_(out) {}

  void write(const Trace& trace) {
    out_.field("converted", true);
    out_.field("torch_version", std::string_view(trace.torch_version));
    out_.value("caveats");
    out_.list(trace.caveats, [&](std::string_view caveat) { out_.value(caveat); });
    write_nested("process", trace.process);
    write_nested("program", trace.program);
    write_records("devices", trace.devices, [&](const DeviceTrace& device) {
      write_card(device);
      write_names(device);
      write_shortages(device);
      write_history(device);
    });
  }

 private:
  void write_card(const DeviceTrace& device) {
    out_.field("device", index_of(device.device));
    out_.field("policy", std::string_view(device.recorded_policy));
    if (!device.card) return;
    out_.field("total", *device.card);
    if (device.room_at_start)
      out_.field("outside", *device.card - std::min(*device.card, *device.room_at_start));
  }

  void write_names(const DeviceTrace& device) {
    out_.field("are_names_of_refusal", device.are_names_of_refusal);
    if (device.holders.empty()) return;
    const NamedAddresses named = named_addresses(device);
    out_.field("names_time_us", named.valid_until);
    auto addresses = named.addresses.begin();
    write_records("holders", device.holders, [&](const NamedHolder& holder) {
      write_fields(holder);
      out_.value("addresses");
      write_value(*addresses++);
    });
  }

  void write_shortages(const DeviceTrace& device) {
    std::map<std::uint32_t, Shortage> earlier = device.shortages;
    if (const auto last = earlier.extract(static_cast<std::uint32_t>(device.rooms.size() - 1)))
      write_nested("shortage", last.mapped());
    write_records("earlier_shortages", earlier, [&](const auto& entry) {
      out_.field("refusal", index_of(entry.first));
      write_fields(entry.second);
    });
  }

  void write_history(const DeviceTrace& device) {
    if (device.layout && device.layout->is_modelled)
      out_.field("modelled_start", device.starting_blocks);
    if (device.peak_overflow > 0)
      out_.field("peak_overflow", std::min(device.peak_overflow, kLargestNumber));
    if (device.stated_peak_reserved > 0) out_.field("peak_reserved", device.stated_peak_reserved);
    out_.field("has_wrapped", device.has_wrapped);
    if (!device.steps.least.empty()) write_nested("steps", device.steps);
    write_records("clock", device.clock, [&](const auto& point) {
      out_.field("time_us", point.first);
      out_.field("elapsed_us", point.second);
    });
  }

  template <typename Range, typename Write>
  void write_records(const char* key, const Range& items, Write write_item) {
    out_.value(key);
    out_.list(items, [&](const auto& item) { out_.dict([&] { write_item(item); }); });
  }

  template <typename Notes>
  void write_nested(const char* key, const Notes& notes) {
    out_.value(key);
    out_.dict([&] { write_fields(notes); });
  }

  template <typename Notes>
  void write_fields(const Notes& notes) {
    for_each_set_field(notes, [&](std::string_view key, const auto& field) {
      out_.value(key);
      write_value(field);
    });
  }

  void write_value(bool flag) { out_.value(flag); }
  // A simulated device with no capacity reports more than a reader accepts.
  void write_value(std::size_t number) { out_.value(std::min(number, kLargestNumber)); }
  void write_value(const std::string& text) { out_.value(std::string_view(text)); }
  void write_value(Worded auto value) { out_.value(word_of(value)); }

  template <typename T>
  void write_value(const std::optional<T>& value) {
    write_value(value.value());
  }

  void write_value(const std::vector<std::size_t>& numbers) {
    out_.list(numbers, [&](std::size_t number) { write_value(number); });
  }

  void write_value(const SourceLine& line) {
    out_.dict([&] { write_fields(line); });
  }

  pickle::Writer& out_;
};

}  // namespace

void write_notes(const Trace& trace, pickle::Writer& out) { NotesWriter(out).write(trace); }

}  // namespace caulk::trace

#include "tools/trace/snapshot/notes_reader.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "tools/trace/builder.hpp"
#include "tools/trace/note_fields.hpp"
#include "tools/trace/printable.hpp"

namespace caulk::trace {
namespace {

class NotesReader {
 public:
  NotesReader(const Tree& tree, Allowance& allowance) : tree_(tree), allowance_(allowance) {}

  void read(const Record& notes, Snapshot& snapshot, Trace& trace) {
    snapshot.policy = notes.find_text("policy").value_or(snapshot.policy);
    snapshot.is_converted = notes.find_flag("converted").value_or(false);
    trace.torch_version = notes.find_text("torch_version").value_or("");
    for (const Value caveat : notes.list("caveats")) {
      if (caveat.kind != ValueKind::kText) notes.fail("caveats", "has the wrong type");
      allowance_.spend(tree_.text_of(caveat).size());
      trace.caveats.emplace_back(tree_.text_of(caveat));
    }
    read_nested(notes, "process", trace.process);
    read_nested(notes, "program", trace.program);
    for_each_record(notes, "devices", "caulk's device", [&](const Record& record) {
      DeviceSnapshot& device =
          snapshot.devices[checked_device(record.find_size("device").value_or(0))];
      read_card(record, device);
      read_names(record, device.names);
      read_shortages(record, device);
      read_history(record, device);
    });
  }

 private:
  void read_card(const Record& record, DeviceSnapshot& device) {
    device.card = record.find_size("total");
    device.policy = record.find_text("policy").value_or("");
    allowance_.spend(device.policy.size());
    device.limit = record.find_size("limit");
    const std::optional<std::size_t> outside = record.find_size("outside");
    if (device.card && outside) device.room = *device.card - std::min(*device.card, *outside);
  }

  void read_names(const Record& device, NamesByAddress& names) {
    names.are_of_refusal = device.find_flag("are_names_of_refusal").value_or(false);
    names.time = device.find_integer("names_time_us");
    for_each_record(device, "holders", "holder", [&](const Record& record) {
      allowance_.spend_bytes(sizeof(NamedHolder));
      std::vector<std::size_t> addresses;
      read_field(record, "addresses", addresses);
      for (const std::size_t address : addresses)
        names.addresses.emplace_back(Address{address}, names.holders.size());
      read_fields(record, names.holders.emplace_back());
    });
  }

  void read_shortages(const Record& record, DeviceSnapshot& device) {
    if (const auto last = record.find_record("shortage"))
      read_fields(*last, device.last_shortage.emplace());
    for_each_record(record, "earlier_shortages", "shortage", [&](const Record& earlier) {
      allowance_.spend_bytes(sizeof(Shortage));
      read_fields(earlier, device.earlier_shortages[earlier.size("refusal")]);
    });
  }

  void read_history(const Record& record, DeviceSnapshot& device) {
    device.modelled_start = record.find_size("modelled_start");
    device.stated_peak_reserved = record.find_size("peak_reserved").value_or(0);
    device.peak_overflow = record.find_size("peak_overflow").value_or(0);
    device.has_wrapped = record.find_flag("has_wrapped");
    read_nested(record, "steps", device.steps);
    for_each_record(record, "clock", "clock reading", [&](const Record& reading) {
      device.clock.push_back(
          {static_cast<std::int64_t>(reading.size("time_us")), reading.size("elapsed_us")});
    });
  }

  template <typename Read>
  void for_each_record(const Record& owner, std::string_view key, const char* what, Read read) {
    const std::span<const Value> items = owner.list(key);
    for (std::size_t i = 0; i < items.size(); ++i) read(allowance_.visit(items[i], what, i));
  }

  template <typename Notes>
  void read_nested(const Record& owner, std::string_view key, Notes& notes) {
    if (const std::optional<Record> record = owner.find_record(key)) read_fields(*record, notes);
  }

  template <typename Notes>
  void read_fields(const Record& record, Notes& notes) {
    allowance_.spend(record.field_count());
    for_each_field(notes,
                   [&](std::string_view key, auto& field) { read_field(record, key, field); });
  }

  // An absent key leaves its field at the default.
  static void read_field(const Record& record, std::string_view key, bool& flag) {
    flag = record.find_flag(key).value_or(flag);
  }

  static void read_field(const Record& record, std::string_view key, std::size_t& number) {
    number = record.find_size(key).value_or(number);
  }

  static void read_field(const Record& record, std::string_view key, Worded auto& value) {
    if (const auto word = record.find_text(key)) set_from_word(key, *word, value);
  }

  template <typename T>
  static void read_field(const Record& record, std::string_view key, std::optional<T>& value) {
    if (record.has(key)) read_field(record, key, value.emplace());
  }

  void read_field(const Record& record, std::string_view key, std::string& text) {
    text = printable_within(record.find_text(key).value_or(""), kLongestNote);
    allowance_.spend_bytes(text.size());
  }

  void read_field(const Record& record, std::string_view key, std::vector<std::size_t>& numbers) {
    allowance_.spend(record.list(key).size());
    for (const Value item : record.list(key)) {
      if (item.kind != ValueKind::kInteger || item.bits > kLargestNumber)
        record.fail(key, "holds something other than sizes or addresses");
      numbers.push_back(item.bits);
    }
  }

  void read_field(const Record& record, std::string_view key, SourceLine& line) {
    read_nested(record, key, line);
  }

  const Tree& tree_;
  Allowance& allowance_;
};

}  // namespace

void read_notes(const Record& notes, const Tree& tree, Allowance& allowance, Snapshot& snapshot,
                Trace& trace) {
  NotesReader(tree, allowance).read(notes, snapshot, trace);
}

}  // namespace caulk::trace

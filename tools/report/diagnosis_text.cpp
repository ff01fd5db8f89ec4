#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "tools/diagnose/wording.hpp"
#include "tools/report/diagnosis_views.hpp"
#include "tools/report/prose.hpp"

namespace caulk::report {
namespace {

using namespace diagnose;  // NOLINT(google-build-using-namespace): this file shows that one's
                           // types.

template <typename T>
std::span<const T> first(const std::vector<T>& all, std::size_t count) {
  return std::span(all).first(std::min(all.size(), count));
}

std::string trial_lines(const DeviceDiagnosis& device) {
  const bool is_needed =
      device.failure ||
      std::ranges::count(device.findings, Cause::kFragmentation, &Finding::kind) > 0;
  if (device.trials.empty() || !is_needed) return "";
  std::vector<Fact> facts;
  for (const Trial& trial : device.trials) {
    std::string name = trial.policy == "pytorch" ? "PyTorch's defaults" : trial.policy;
    if (name.starts_with("pytorch:")) name.erase(0, name.find(':') + 1);
    if (trial.needs)
      facts.push_back({facts.empty() ? "your settings" : name, *trial.needs, trial.remark});
  }
  if (facts.empty()) return "";
  const std::string intro =
      device.failure
          ? fmt::format(
                "What each setting needs, replayed up to the failure. There was room for {}.",
                Bytes{std::min(device.room.value_or(0), device.limit)})
          : "What each setting needs, in a replay.";
  return paragraph(intro) + fact_lines(facts);
}

std::string holder_lines(const DeviceDiagnosis& device) {
  if (device.sites.empty()) return "";
  std::vector<Fact> facts;
  for (const Holding& holding : first(device.sites, 4)) {
    facts.push_back({"", holding.bytes,
                     fmt::format("{} ({})", holding.name, counted(holding.blocks, "block"))});
  }
  std::vector<std::string> roles;
  for (const Holding& role : device.roles)
    roles.push_back(fmt::format("{} {}", role.name, Bytes{role.bytes}));
  const bool has_roles = roles.size() > 1 || device.roles.front().name != "unknown";
  return fmt::format(
      "Who holds the memory {}\n{}{}", device.moment, fact_lines(facts),
      has_roles ? paragraph(fmt::format("By role: {}.", fmt::join(roles, ", ")), "  ") : "");
}

std::string breakdown_lines(const DeviceDiagnosis& device) {
  const Breakdown& parts = device.breakdown;
  std::vector<Fact> facts = {
      {"in use", parts.requested},
      {"rounding", parts.rounding},
      {"pinned", parts.pinned, "free, in segments that a live block keeps"},
      {"other streams", parts.other_streams, "the same, where only another stream may use it"},
      {"private pools", parts.private_pools, "free, but only for a graph or MemPool"},
      {"pending frees", parts.pending_frees, "waiting for another stream"},
      {"idle", parts.releasable, "whole segments or pages, which can be released"}};
  std::erase_if(facts, [](const Fact& fact) { return fact.bytes == 0; });
  if (facts.empty()) return "";
  return fmt::format("The {} reserved {}\n{}", Bytes{parts.reserved}, device.moment,
                     fact_lines(facts));
}

std::string other_findings(const DeviceDiagnosis& device) {
  std::string text;
  for (const Finding& finding : std::span(device.findings).subspan(1)) {
    std::string said = "It " + finding.headline;
    if (!finding.advice.empty()) said += " " + finding.advice.front();
    text += paragraph(said, "Also: ");
  }
  return text;
}

std::string list_of(const std::vector<std::string>& names) {
  constexpr std::size_t kMostNamed = 4;
  const std::string named = fmt::format("{}", fmt::join(first(names, kMostNamed), ", "));
  return names.size() <= kMostNamed
             ? named
             : fmt::format("{} and {} more", named, names.size() - kMostNamed);
}

std::string other_devices(const Diagnosis& diagnosis) {
  if (diagnosis.devices.size() == 1) return "";
  std::string text;
  std::vector<std::string> odd;
  odd.reserve(diagnosis.odd_ones.size());
  for (const std::size_t i : diagnosis.odd_ones) odd.push_back(diagnosis.devices[i].name);
  if (!odd.empty())
    text += paragraph(
        fmt::format("The odd {} out: {}.", odd.size() == 1 ? "one" : "ones", list_of(odd)));
  for (const std::string_view verdict : kCauseNames) {
    std::vector<std::string> names;
    std::size_t peak = 0;
    for (const DeviceDiagnosis& each : diagnosis.devices) {
      if (&each == &diagnosis.devices[diagnosis.lead] || name_of(each.verdict()) != verdict)
        continue;
      names.push_back(each.name);
      peak = std::max(peak, each.peak_requested);
    }
    if (names.empty()) continue;
    const bool is_same = name_of(diagnosis.devices[diagnosis.lead].verdict()) == verdict;
    text += paragraph(fmt::format("{}: {}{}, with a peak of {}{}.", list_of(names), verdict,
                                  is_same ? " too" : "", names.size() > 1 ? "up to " : "",
                                  Bytes{peak}));
  }
  return text;
}

std::string comparison_lines(const Diagnosis& diagnosis) {
  if (!diagnosis.comparison) return "";
  const Comparison& comparison = *diagnosis.comparison;
  std::vector<Fact> facts;
  for (const Change& change : first(comparison.changes, 10)) {
    const bool has_grown = change.after > change.before;
    facts.push_back({has_grown ? "more" : "less",
                     has_grown ? change.after - change.before : change.before - change.after,
                     fmt::format("{} (was {})", change.name, Bytes{change.before})});
  }
  return paragraph(fmt::format("Against {}, whose verdict was {}: the peak went from {} to {}.{}",
                               shell_word(comparison.baseline), name_of(comparison.verdict_before),
                               Bytes{comparison.peak_before}, Bytes{comparison.peak_after},
                               facts.empty() ? " No call site changed." : "")) +
         fact_lines(facts);
}

}  // namespace

std::string to_text(const Diagnosis& diagnosis, const std::string& input,
                    const std::string& options) {
  const DeviceDiagnosis& device = diagnosis.devices[diagnosis.lead];
  const Finding& verdict = device.findings.front();
  return sections({paragraph(device.subject() + " " + verdict.headline) + other_devices(diagnosis),
                   fact_lines(verdict.facts), paragraphs(verdict.evidence),
                   verdict.advice.empty() ? "" : "What to do\n" + numbered(verdict.advice),
                   other_findings(device), comparison_lines(diagnosis), trial_lines(device),
                   holder_lines(device), breakdown_lines(device), paragraphs(device.caveats),
                   input == "-" ? ""
                                : fmt::format("More: caulk report {}{} -o report.html\n",
                                              shell_word(input), options)});
}

}  // namespace caulk::report

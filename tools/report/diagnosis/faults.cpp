// The sentences for the faults of a program.
#include <fmt/ranges.h>

#include "tools/report/diagnosis/writer.hpp"

namespace caulk::report {
namespace {

using diagnose::Place;
using diagnose::StepLeak;

// A fault's headline says first whether the job died of it.
std::string headline_of(const diagnose::Finding& fault, const std::string& text) {
  return fault.is_cause ? "ran out of memory. It " + text : text;
}

std::vector<Fact> facts_of_parts(const StepLeak& leak) {
  constexpr std::size_t kMostParts = 5;
  std::vector<Fact> facts;
  for (const StepLeak::Part& part : leak.parts) {
    if (facts.size() == kMostParts) facts.push_back({"", 0, "from other lines"});
    if (facts.size() > kMostParts) {
      facts.back().bytes += part.per_step;
      continue;
    }
    std::string remark = describe(part.place);
    if (part.is_tip) {
      remark += ": a number, probably what you keep";
    } else if (part.place.kind == Place::Kind::kUsersLine && part.maker != diagnose::Maker{}) {
      remark += ", from " + describe(part.maker);
    }
    facts.push_back({facts.empty() ? "Each step leaves" : "", part.per_step, remark});
  }
  return facts;
}

std::string course_of(const StepLeak& leak, std::size_t piled, bool has_wrapped) {
  const auto after = [&](std::size_t i) {
    return fmt::format("{} after step {}", Bytes{leak.course.at(i).in_use}, leak.course.at(i).step);
  };
  if (leak.is_of_whole_run) {
    return fmt::format(
        "The history holds too few steps to show it, but the whole run does. In use: {}, {}, and "
        "{}. So {} has piled up.",
        after(0), after(1), after(2), Bytes{piled});
  }
  return fmt::format(
      "In use: {}, {}, and {}. {} of those {} steps added to it, and {} has piled up{}.", after(0),
      after(1), after(2), leak.steps_that_added, leak.course.back().step, Bytes{piled},
      has_wrapped ? ", with what came before them" : "");
}

std::string guess_at_keeper(const StepLeak& leak, bool has_names) {
  if (leak.parts.empty())
    return "No one line has made that much. To find them, record again with a longer --history.";
  if (leak.suspect.kind != Place::Kind::kUsersLine)
    return fmt::format("It comes from {}, so no line can be named.", describe(leak.suspect));
  const char* const cause =
      leak.form == StepLeak::Form::kOneTensor ? "a tensor is extended each step, as by torch.cat"
      : leak.form == StepLeak::Form::kGraphs
          ? "a result is kept while it is still tied to its autograd graph, which holds the rest"
          : "something keeps a tensor from each step, such as a list of outputs";
  return fmt::format("Look at {}. Likely cause: {}. {}", describe(leak.suspect), cause,
                     has_names ? "No variable was found to hold it when the snapshot was taken."
                               : "The trace shows where memory was made, not which variable holds "
                                 "it; under caulk run it shows both.");
}

std::string time_left(const StepLeak& leak, const diagnose::DeviceDiagnosis& device) {
  if (leak.steps_left) {
    return fmt::format("Time left: at most {} more before {} is full.",
                       counted(*leak.steps_left, "step"),
                       Bytes{device.room.value_or(device.card.value_or(0))});
  }
  return fmt::format(
      "Time left: each free GiB lasts about {:.{}f} steps. The card's size is not in this trace; "
      "add --capacity SIZE for a step count.",
      diagnose::ratio(kGiB, leak.per_step), leak.per_step > kGiB / 10 ? 1 : 0);
}

}  // namespace

void AnswerWriter::add_leak_advice() {
  answer_.advice.emplace_back(
      "No allocator setting or empty_cache() stops this: the memory is still in use.");
  answer_.advice.emplace_back(
      "To check the fix, record again and run: caulk diagnose NEW_TRACE --fail-on leak");
}

void AnswerWriter::write(const StepLeak& leak) {
  answer_.headline = headline_of(
      finding_, fmt::format("has a LEAK: it keeps {} more after every step{}.{}",
                            Bytes{leak.per_step}, leak.is_of_whole_run ? ", on average" : "",
                            device_.failure ? "" : " It has not run out yet."));
  answer_.facts = facts_of_parts(leak);
  answer_.evidence = {course_of(leak, finding_.bytes, device_.gaps.has_wrapped)};
  if (finding_.held_by.empty())
    answer_.evidence.push_back(guess_at_keeper(leak, !device_.held_by.empty()));
  if (!device_.failure) answer_.evidence.push_back(time_left(leak, device_));
  add_leak_advice();
}

void AnswerWriter::write(const diagnose::Pile& pile) {
  answer_.headline =
      headline_of(finding_, fmt::format("has a LEAK: {} has piled up, in {}.",
                                        Bytes{finding_.bytes}, counted(pile.blocks, "tensor")));
  add_leak_advice();
}

// Only a whole step could show that freeing it is enough.
void AnswerWriter::add_retained_advice() {
  if (!finding_.is_cause || failure().projection) return;
  answer_.advice.emplace_back(
      "The step had not finished, and its rest may need more. If it still fails, halve the batch.");
}

void AnswerWriter::write(const diagnose::RetainedActivations& retained) {
  using enum diagnose::RetainedActivations::Proof;
  const Bytes bytes{finding_.bytes};
  const std::string call = describe(retained.call);
  answer_.headline =
      headline_of(finding_, fmt::format("holds RETAINED activations: {} that no backward pass {}.",
                                        bytes, retained.proof == kNone ? "has used" : "uses"));
  answer_.facts = {{"Activations held", finding_.bytes,
                    fmt::format("{}, {} of all in use", counted(retained.blocks, "tensor"),
                                percent(finding_.bytes, retained.in_use))}};
  answer_.evidence = {fmt::format(
      "Look at {}. It keeps what it computes on the way, as a model does with autograd on. {}",
      call,
      retained.proof == kFreedUnused
          ? "All of that is then let go unused, so it is bounded, and not a leak."
          : "No backward pass has followed this line in the recording.")};
  const std::string change =
      retained.proof == kNotOptimized
          ? fmt::format(
                "No optimizer has the weights of {0}. Unless you need their gradients, call "
                "{1} once, after you make it.",
                shown(retained.module),
                is_shown_whole(retained.module)
                    ? fmt::format("{}.requires_grad_(False)", retained.module)
                    : "its requires_grad_(False)")
      : retained.is_shared_with_training
          ? fmt::format(
                "Training runs {} too, so turn autograd off only for the passes that do not train: "
                "put it under torch.set_grad_enabled(is_training), which is no_grad for those.",
                call)
      : retained.proof == kNone ? fmt::format(
                                      "If no backward pass is to follow {}, run it under "
                                      "torch.no_grad(); if one is, halve its batch.",
                                      call)
                                : fmt::format("Run {} under torch.no_grad().", call);
  answer_.advice = {fmt::format(
      "{} model.eval() alone does not turn autograd off. That frees up to {}.", change, bytes)};
  add_retained_advice();
}

void AnswerWriter::write(const diagnose::Unneeded& unneeded) {
  using enum diagnose::Unneeded::Reason;
  const trace::NamedHolder& holder = *finding_.held_by.front().holder;
  const std::string keeper =
      unneeded.reason == kDeadVariable
          ? fmt::format("in {}, which the program does not read again", shown(holder.dead_variable))
      : unneeded.reason == kException ? "that only an exception's traceback keeps"
      : unneeded.reason == kSlice ? fmt::format("of which {} uses only a slice", shown(holder.name))
                                  : "of gradients that no optimizer uses";
  answer_.headline = headline_of(
      finding_, fmt::format("holds RETAINED memory: {} {}.", Bytes{finding_.bytes}, keeper));
  add_retained_advice();
}

void AnswerWriter::write(const diagnose::FailedAttempt& attempt) {
  answer_.headline = headline_of(
      finding_, fmt::format("holds RETAINED memory: {} from an earlier attempt that failed.",
                            Bytes{finding_.bytes}));
  answer_.evidence = {
      fmt::format("{} ran out of memory, and what it had made was never freed. An exception's "
                  "traceback keeps the variables of each call in it.",
                  describe(attempt.call))};
  answer_.advice = {
      "Retry after the except block, and not inside it: there, only set a flag. Do not keep the "
      "exception, or anything that the failed attempt returned."};
}

void AnswerWriter::write(const diagnose::StepSpike& spike) {
  const bool is_cut_short = finding_.is_cause;
  answer_.headline = headline_of(
      finding_, fmt::format("has a SPIKE: step {} needs {}{:.1f} times the memory of a usual step.",
                            spike.step, is_cut_short ? "at least " : "",
                            diagnose::ratio(spike.demand, spike.typical)));
  answer_.facts = {{"This step", spike.demand, "beyond what was in use when it began"},
                   {"A usual step", spike.typical,
                    fmt::format("the largest of the {} others took {}", spike.other_steps,
                                Bytes{spike.largest_other})}};
  answer_.evidence = {
      fmt::format("Look at {}. It asked for {} in this step{}.",
                  is_cut_short ? describe(failure()) : describe(spike.place), Bytes{spike.request},
                  spike.usual_request > 0
                      ? fmt::format(", and at most {} in any other", Bytes{spike.usual_request})
                      : "")};
  if (is_cut_short && failure().excess() > 0) {
    answer_.evidence.push_back(fmt::format(
        failure().need.is_whole
            ? fmt::runtime("It is short by {}.")
            : fmt::runtime("It was short by at least {}; the rest of the step may need more."),
        Bytes{failure().excess()}));
  }
  answer_.advice.insert(
      answer_.advice.begin(),
      fmt::format(
          "Cap or split long inputs, to the size of the longest that has worked, or form batches "
          "by total size and not by count.{} The one to find is that of step {}, counting from 1 "
          "at the start of the recording{}.",
          is_cut_short ? framework().after_long_input : "", spike.step,
          spike.step_opens_at ? "; a step opens at " + describe(*spike.step_opens_at) : ""));
}

void AnswerWriter::write(const diagnose::PeerSpike& spike) {
  answer_.headline = headline_of(
      finding_,
      fmt::format(
          "has a SPIKE: the same line needs {:.1f} times as much here as on the other GPUs.",
          diagnose::ratio(spike.request, spike.usual_request)));
  std::vector<std::string> others;
  others.reserve(spike.others.size());
  for (const auto& [name, size] : spike.others)
    others.push_back(fmt::format("{} on {}", Bytes{size}, describe(name)));
  answer_.evidence = {fmt::format("Look at {}. It asked for {} here, and at most {}.",
                                  finding_.is_cause ? describe(failure()) : describe(spike.place),
                                  Bytes{spike.request}, fmt::join(others, ", "))};
  answer_.advice.insert(answer_.advice.begin(),
                        "This GPU was given a far larger share of the input. Cap or split the "
                        "largest samples, or share out each batch by total size and not by count.");
}

void AnswerWriter::write(const diagnose::StrayRank& stray) {
  answer_.headline = headline_of(
      finding_, fmt::format("holds {} of STRAY memory, from a process that belongs on GPU {}.",
                            Bytes{finding_.bytes}, stray.own_gpu));
  answer_.evidence = {fmt::format(
      "Look at {}. Each rank that does this takes that much of GPU 0, and a CUDA context too.",
      describe(stray.place))};
  answer_.advice = {
      stray.is_from_checkpoint
          ? fmt::format("At {}, pass map_location=\"cpu\" to torch.load. Without it, each tensor "
                        "goes to the GPU that it was saved from.",
                        describe(stray.place))
          : "Call torch.cuda.set_device(local_rank) before anything else uses the GPU, and name no "
            "device by a fixed number. Until then, \"cuda\" means GPU 0."};
}

}  // namespace caulk::report

#include <numeric>

#include "tools/diagnose/findings/findings.hpp"
#include "tools/explain/explanation.hpp"
#include "tools/explain/hints.hpp"

namespace caulk::diagnose {
namespace {

class Explainer {
 public:
  Explainer(const Message& message, const Platform& platform)
      : message_(message),
        platform_(platform),
        is_cuda_(message.backend.empty() || message.backend == "CUDA") {
    figures_.request = value(Field::kRequested);
    figures_.allocated = value(Field::kAllocated);
    figures_.reserved =
        std::max(figures_.allocated + value(Field::kReservedUnallocated), value(Field::kReserved));
    figures_.split_idle = idle();
    figures_.device_total = value(Field::kTotal);
    figures_.device_free =
        message[Field::kFree].value_or(minus(figures_.device_total, figures_.reserved));
    if (has(Field::kAllowed) && figures_.reserved + figures_.request > value(Field::kAllowed))
      figures_.limit = value(Field::kAllowed);
  }

  Explanation finish() && {
    finding_.kind = verdict();
    draw_card();
    describe();
    std::vector<std::string> hints =
        finding_.kind == Cause::kRecovered ? std::vector<std::string>() : hints_for(message_);
    // Fragmentation, a cap and another process have their own fix, wherever they strike.
    const bool is_general = finding_.kind == Cause::kTooLarge || finding_.kind == Cause::kUnknown ||
                            finding_.kind == Cause::kOversizedRequest;
    finding_.advice.insert(is_general ? finding_.advice.begin() : finding_.advice.end(),
                           hints.begin(), hints.end());
    return {message_, finding_, limits()};
  }

 private:
  bool has(Field field) const { return message_[field].has_value(); }
  std::size_t value(Field field) const { return message_[field].value_or(0); }
  bool has_cache() const { return has(Field::kReserved) || has(Field::kReservedUnallocated); }
  std::size_t idle() const { return figures_.reserved - figures_.allocated; }
  std::size_t outside() const {
    return minus(minus(figures_.device_total, figures_.device_free), figures_.reserved);
  }
  std::size_t others() const {
    return std::accumulate(message_.other_processes.begin(), message_.other_processes.end(),
                           std::size_t{0});
  }
  std::string gpu() const {
    return has(Field::kDevice) ? fmt::format("GPU {}", value(Field::kDevice)) : "The GPU";
  }

  Cause verdict() const {
    switch (message_.form) {
      case Form::kRetry: return Cause::kRecovered;
      case Form::kExabyte: return Cause::kOversizedRequest;
      case Form::kBlockLimit: return Cause::kLimit;
      case Form::kMetal:
        if (!has(Field::kAllowed)) return Cause::kUnknown;
        return others() > figures_.allocated ? Cause::kExternal : Cause::kLimit;
      default: break;
    }
    if (figures_.request >= kTiB) return Cause::kOversizedRequest;
    if (!has(Field::kRequested) || !has(Field::kTotal)) return Cause::kUnknown;
    const Cause kind = cause_of(judge(figures_));
    if (has(Field::kAllocated) &&
        (has_cache() || (message_.form == Form::kAsync && has(Field::kFree))))
      return kind;
    // It is cut short, so only what the missing figures cannot overturn is said.
    if (kind == Cause::kOversizedRequest) return kind;
    if (kind == Cause::kUnexplained && has(Field::kFree)) return kind;
    const bool is_plain =
        has(Field::kAllocated) &&
        20 * minus(figures_.device_total, figures_.allocated + value(Field::kFree)) <
            figures_.device_total;
    return kind == Cause::kTooLarge && is_plain ? kind : Cause::kUnknown;
  }

  void draw_card() {
    if (message_.form == Form::kMetal && has(Field::kAllocated)) {
      finding_.facts = {{"Your tensors", figures_.allocated}, {"Other allocations", others()}};
    }
    if (!has(Field::kTotal) || !has(Field::kAllocated)) return;
    const std::size_t pools = std::min(value(Field::kPrivatePools), figures_.allocated);
    finding_.facts = {{"Your tensors", figures_.allocated - pools}};
    if (pools > 0) finding_.facts.push_back({"Idle in graph pools", pools});
    if (has_cache()) finding_.facts.push_back({"PyTorch's cache", idle()});
    if (has(Field::kFree))
      finding_.facts.push_back({has_cache() ? "Outside PyTorch" : "Cache, or outside", outside()});
    finding_.facts.push_back({has(Field::kFree) ? "Free" : "Free, or outside", figures_.device_free,
                              fmt::format("of {}", Bytes{figures_.device_total})});
    if (figures_.reserved > figures_.device_total) {
      finding_.evidence.emplace_back(
          "PyTorch holds more than the card has. Either the driver has spilled into the host's "
          "memory, as "
          "on Windows and WSL, or a library has unmapped memory that PyTorch still counts, as vLLM "
          "does asleep.");
    }
    if (figures_.device_free > figures_.device_total)
      finding_.evidence.emplace_back(
          "The driver reports more free than the card has, so its figures are in doubt.");
    if (20 * pools >= figures_.device_total) {
      finding_.evidence.push_back(
          fmt::format("{} that PyTorch calls allocated is idle in CUDA graphs' pools. Capturing "
                      "fewer graphs frees it.",
                      Bytes{pools}));
    }
  }

  void describe() {
    switch (finding_.kind) {
      case Cause::kOversizedRequest: return describe_oversized();
      case Cause::kLimit: return describe_limit();
      case Cause::kFragmentation: return describe_fragmentation();
      case Cause::kExternal: return describe_external();
      case Cause::kUnexplained: return describe_unexplained();
      case Cause::kTooLarge: return describe_too_large();
      case Cause::kRecovered:
        finding_.headline =
            "This warning is not a failure: PyTorch empties its cache and tries again. With no "
            "error after it, it RECOVERED.";
        finding_.advice = {
            "Nothing needs doing, unless it comes often: each retry is slow, and means that the "
            "card is close to full."};
        return;
      default: return describe_unknown();
    }
  }

  void describe_oversized() {
    const std::string size =
        has(Field::kRequested) ? format_size(figures_.request) : "over an exabyte";
    finding_.headline = fmt::format(
        "This is an OVERSIZED REQUEST: one tensor of {}, which is more than {}.", size,
        has(Field::kTotal) ? fmt::format("the whole card of {}", Bytes{figures_.device_total})
                           : "any card");
    const bool is_bogus = !has(Field::kRequested) || figures_.request >= 1024 * kTiB;
    finding_.advice = {is_bogus ? "The size is bogus, and no batch size fixes it. Look for a "
                                  "negative or uninitialised length, or ranks that are out of step."
                                : "Check the shapes at the traceback's last line. Look for a "
                                  "broadcast that you did not mean, attention over a very "
                                  "long input, or an image that was not resized. If the size is "
                                  "right, compute it in pieces.",
                       "Allocator settings and empty_cache() will not help."};
  }

  void describe_limit() {
    if (message_.form == Form::kBlockLimit) {
      finding_.headline = "This platform has a LIMIT on the size of one tensor, whatever is free.";
      finding_.advice = {"Split the tensor, or use a smaller batch or lower precision."};
      return;
    }
    finding_.headline = fmt::format("{} hit a configured LIMIT of {}, on a request of {}.", gpu(),
                                    Bytes{value(Field::kAllowed)}, Bytes{figures_.request});
    finding_.advice = {
        message_.form == Form::kMetal
            ? "Use a smaller batch or half precision. PYTORCH_MPS_HIGH_WATERMARK_RATIO raises the "
              "limit, at the risk of freezing the machine."
            : fmt::format(
                  "Raise it to {} or more. It comes from set_per_process_memory_fraction(), which "
                  "your framework may call for you.",
                  Bytes{figures_.reserved + figures_.request})};
    if (figures_.allocated + figures_.request <= value(Field::kAllowed) && has_cache()) {
      finding_.evidence.push_back(fmt::format(
          "The {} of idle cache counts against the limit; without it the request would fit.",
          Bytes{idle()}));
      suggest_setting();
    }
  }

  void suggest_setting() {
    const bool can_expand = platform_.has_expandable_segments();
    std::string text = platform_.how_to_use(can_expand ? "pytorch:expandable_segments:True"
                                                       : "pytorch:max_split_size_mb:128");
    if (message_.backend == "HIP")
      text += "\nOlder ROCm builds read PYTORCH_HIP_ALLOC_CONF instead.";
    if (!is_cuda_ && message_.backend != "HIP")
      text = "Turn on expandable segments, if your backend has them.";
    finding_.advice.push_back(text + (can_expand ? "\nIt may break CUDA IPC and RDMA."
                                                 : "\nIt can be slower when sizes vary."));
    if (is_cuda_ && platform_.runs_caulk())
      finding_.advice.push_back("If that is already set, or not enough: " +
                                platform_.how_to_use("caulk"));
  }

  void describe_fragmentation() {
    finding_.headline = fmt::format(
        "{} ran out of memory through FRAGMENTATION: {} is idle in PyTorch's cache, but in pieces "
        "too small for {}.",
        gpu(), Bytes{idle()}, Bytes{figures_.request});
    const std::size_t spare = idle() + figures_.device_free - figures_.request;
    finding_.evidence.push_back(fmt::format(
        "With no waste at all, this request would leave {} to spare.{}", Bytes{spare},
        20 * spare < figures_.device_total ? " That is thin, so a setting alone may not be enough."
                                           : ""));
    suggest_setting();
  }

  void rule_out_fragmentation() {
    const std::size_t lacking = minus(figures_.request, figures_.device_free + idle());
    if (lacking > 0)
      finding_.headline +=
          fmt::format(" You asked for {} and were short by at least {}; later work may need more.",
                      Bytes{figures_.request}, Bytes{lacking});
    if (!has_cache()) return;
    finding_.evidence.push_back(
        lacking > 0 ? fmt::format("This is not fragmentation: the whole idle cache ({}) would not "
                                  "make room. Allocator settings and empty_cache() will not help.",
                                  Bytes{idle()})
        : 20 * idle() < figures_.device_total
            ? fmt::format("The idle cache is only {} of the card. A setting might get past this "
                          "request of {}, but hardly further.",
                          percent(idle(), figures_.device_total), Bytes{figures_.request})
            : fmt::format(
                  "{} is also idle in PyTorch's cache, in pieces too small for this request.",
                  Bytes{idle()}));
  }

  void describe_external() {
    if (message_.form == Form::kMetal) {
      finding_.headline =
          fmt::format("Most of the {} allowed is held OUTSIDE PyTorch's tensors, by Metal itself.",
                      Bytes{value(Field::kAllowed)});
      finding_.advice = {
          "Inputs of ever-changing shapes make Metal keep a graph for each. Pad them to a few "
          "sizes, and call torch.mps.empty_cache()."};
      return;
    }
    finding_.headline = fmt::format("{} is full, and {} of it is held OUTSIDE PyTorch's {}.", gpu(),
                                    percent(outside(), figures_.device_total),
                                    has_cache() ? "allocator" : "tensors");
    rule_out_fragmentation();
    finding_.advice = {
        who_holds_the_rest(),
        "If nothing else is running, use a smaller batch, shorter inputs or half precision."};
  }

  // In a container the process lists itself under another number.
  std::string who_holds_the_rest() const {
    std::size_t own = value(Field::kProcessInUse);
    std::size_t foreign = others();
    if (own == 0) {
      for (const std::size_t size : message_.other_processes) {
        if (size >= figures_.reserved && (own == 0 || size < own)) own = size;
      }
      foreign -= own;
    }
    const std::size_t in_process = minus(own, figures_.reserved);
    if (in_process > std::max(kLargestContext, foreign)) {
      return fmt::format(
          "Your own process holds {} outside PyTorch. Look for another library in it: JAX, "
          "TensorFlow, CuPy, NCCL or an inference engine.",
          Bytes{in_process});
    }
    if (foreign > 0) {
      return fmt::format(
          "Other processes hold {}. Run nvidia-smi and stop them. If they are your own ranks, call "
          "torch.cuda.set_device() "
          "first, and load checkpoints with map_location=\"cpu\".",
          Bytes{foreign});
    }
    return fmt::format(
        "Run {} and close other programs on this GPU, such as an old notebook; or look for another "
        "library in your own "
        "process. Up to 1 GiB of the {} is your own context, which you cannot get back.",
        is_cuda_ ? "nvidia-smi" : "your vendor's monitor", Bytes{outside()});
  }

  void describe_unexplained() {
    finding_.headline =
        fmt::format("{} refused {} although {} {} free. The figures leave that UNEXPLAINED.", gpu(),
                    Bytes{figures_.request}, Bytes{figures_.device_free},
                    has(Field::kFree) ? "was" : "may have been");
    finding_.advice = causes_outside_the_card(platform_);
  }

  void describe_too_large() {
    finding_.headline = fmt::format("{} is full: what the job holds is TOO LARGE for it.", gpu());
    rule_out_fragmentation();
    finding_.advice = {
        "Use a smaller batch, shorter inputs or half precision. If you are not training, use "
        "torch.no_grad()."};
    if (4 * figures_.request >= figures_.device_total) {
      finding_.advice.insert(
          finding_.advice.begin(),
          fmt::format("This one tensor is {} of the card. Shrink it, or compute it in pieces.",
                      percent(figures_.request, figures_.device_total)));
    }
    if (5 * outside() >= figures_.device_total) finding_.advice.push_back(who_holds_the_rest());
  }

  void describe_unknown() {
    if (message_.form == Form::kHost) {
      finding_.headline = "The host's memory ran out, not the GPU's. The cause is UNKNOWN.";
      finding_.advice = {"Use fewer loader workers, load less at once, or add memory or swap."};
      return;
    }
    const bool has_figures = has(Field::kRequested) || has(Field::kTotal);
    finding_.headline = has_figures ? "This message is cut short, so the cause is UNKNOWN."
                                    : "This message has no figures, so the cause is UNKNOWN.";
    if (has(Field::kRequested)) {
      finding_.evidence.push_back(fmt::format(
          "The request was for {}.{}", Bytes{figures_.request},
          figures_.request > 32 * kGiB
              ? " That is more than most cards have, so check the shapes and the input's size."
              : ""));
    }
    if (has_figures)
      finding_.advice.emplace_back(
          "Paste the whole message. PyTorch 2.3 cuts its own short at 'GPU'; later versions do "
          "not.");
    finding_.advice.emplace_back(
        "Run nvidia-smi while the job runs. If other programs fill the card, stop them; if yours "
        "does, use a smaller batch.");
    if (message_.form == Form::kBare)
      finding_.advice.push_back("If the card is not full: " +
                                causes_outside_the_card(platform_).front());
  }

  std::vector<std::string> limits() const {
    if (finding_.kind == Cause::kRecovered || message_.form == Form::kHost) return {};
    std::vector<std::string> text;
    if (finding_.kind == Cause::kFragmentation) {
      text.emplace_back(
          "One message cannot show which tensors pin the cache, or whether a setting will be "
          "enough.");
    } else if (figures_.allocated > 0) {
      text.push_back(fmt::format(
          "One message cannot show which line holds the {}, or why.\n"
          "  Fails at once: too large.   On one input: that input.   After many steps: a leak.",
          Bytes{figures_.allocated}));
    }
    if (message_.form == Form::kAsync) {
      text.emplace_back(
          "cudaMallocAsync records no history. To find out more, take backend:cudaMallocAsync out "
          "of PYTORCH_CUDA_ALLOC_CONF "
          "(in ComfyUI, pass --disable-cuda-malloc), and paste the new message.");
    } else if (is_cuda_ || message_.backend == "HIP") {
      Platform recorder = platform_;
      if (!is_cuda_) recorder.torch_minor = std::min(recorder.torch_minor.value_or(7), 7);
      text.push_back("To find out, " + recorder.how_to_record());
      if (!message_.torch_version.empty())
        text.push_back(fmt::format("This wording comes from PyTorch {}.", message_.torch_version));
    }
    return text;
  }

  const Message& message_;
  const Platform& platform_;
  const bool is_cuda_;
  Shortage figures_;
  Finding finding_;
};

}  // namespace

Explanation explain_message(const Message& message, const Platform& platform) {
  return Explainer(message, platform).finish();
}

}  // namespace caulk::diagnose

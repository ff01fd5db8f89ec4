// Messages that show no cause on the card.
#include "tools/report/explanation/parts.hpp"

namespace caulk::report::explanation {

void describe(const explain::RefusedThoughFree& /*finding*/, const Explanation& whole,
              Account& account) {
  account.headline =
      fmt::format("{} refused {} although {} {} free. The figures leave that UNEXPLAINED.",
                  gpu_of(whole.message), Bytes{whole.figures.request}, Bytes{whole.figures.free},
                  whole.message.has(Field::kFree) ? "was" : "may have been");
  for (std::string& cause : causes_outside_the_card(whole.platform))
    account.advice.push_back(std::move(cause));
}

void describe(const explain::TooFewFigures& finding, const Explanation& whole, Account& account) {
  const Message& message = whole.message;
  account.headline = fmt::format("This message {}, so the cause is UNKNOWN.",
                                 message.has_figures() ? "is cut short" : "has no figures");
  if (message.has(Field::kRequested)) {
    account.evidence.push_back(fmt::format(
        "The request was for {}.{}", Bytes{whole.figures.request},
        finding.is_request_suspect
            ? " That is more than most cards have, so check the shapes and the input's size."
            : ""));
  }
  if (message.has_figures()) {
    account.advice.emplace_back(
        "Paste the whole message. PyTorch 2.3 cuts its own short at 'GPU'; later versions do not.");
  }
  account.advice.emplace_back(
      "Run nvidia-smi while the job runs. If other programs fill the card, stop them; if yours "
      "does, use a smaller batch.");
  if (message.form == Form::kBare)
    account.advice.push_back("If the card is not full: " + advice_on_host_memory(whole.platform));
}

void describe(const explain::HostFull& /*finding*/, const Explanation& /*whole*/,
              Account& account) {
  account.headline = "The host's memory ran out, not the GPU's. The cause is UNKNOWN.";
  account.advice.emplace_back(
      "Use fewer loader workers, load less at once, or add memory or swap.");
}

void describe(const explain::Retried& /*finding*/, const Explanation& /*whole*/, Account& account) {
  account.headline =
      "This warning is not a failure: PyTorch empties its cache and tries again. With no error "
      "after it, it RECOVERED.";
  account.advice.emplace_back(
      "Nothing needs doing, unless it comes often: each retry is slow, and means that the card is "
      "close to full.");
}

}  // namespace caulk::report::explanation

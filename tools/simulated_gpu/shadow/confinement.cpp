#include "tools/simulated_gpu/shadow/confinement.hpp"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/prctl.h>

#include <cstdint>
#include <memory>

#include "tools/simulated_gpu/shadow/system.hpp"
#include "tools/simulated_gpu/shadow/system_calls.hpp"

namespace caulk::shadow {
namespace {

// Linux adds about five calls a year, and has reached 470.
constexpr int kCallsForeseen = 640;
// Bash uses no higher descriptor for a redirection.
constexpr int kLastShellDescriptor = 255;
// libseccomp's level of optimisation that makes a binary search by the call's number.
constexpr std::uint32_t kSortedFilter = 2;

// Landlock's interface is spelled out, since the headers of an older system lack it.
namespace landlock {

constexpr long kCreateRuleset = 444, kAddRule = 445, kRestrictSelf = 446;
constexpr unsigned kAskVersion = 1;
constexpr int kPathBeneath = 1;
// Landlock's first version forbids every rename from one folder to another.
constexpr long kVersionWithRenames = 2, kVersionWithTruncation = 3;
constexpr std::uint64_t kWriteFile = 1 << 1, kTruncate = 1 << 14;
// Removing, making and renaming entries of each kind.
constexpr std::uint64_t kChangeEntries = (1 << 14) - (1 << 4);

struct [[gnu::packed]] Rule {
  std::uint64_t allowed;
  std::int32_t beneath;
};

}  // namespace landlock

void check_seccomp(int result) {
  if (result < 0) throw CallError{-result};
}

void add_rule(scmp_filter_ctx filter, std::uint32_t action, const char* name,
              const std::optional<scmp_arg_cmp>& condition) {
  const int number = seccomp_syscall_resolve_name(name);
  if (number == __NR_SCMP_ERROR) throw CallError{ENOSYS};
  check_seccomp(seccomp_rule_add_array(filter, action, number, condition ? 1 : 0,
                                       condition ? &*condition : nullptr));
}

}  // namespace

void intercept_system_calls() {
  const std::unique_ptr<void, void (*)(void*)> owner(seccomp_init(SCMP_ACT_ALLOW), seccomp_release);
  scmp_filter_ctx filter = owner.get();
  // The calls of a 32-bit program have other numbers, and would pass unseen.
  check_seccomp(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL));
  check_seccomp(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, kSortedFilter));
  for (const Interception& each : interceptions())
    add_rule(filter, SCMP_ACT_TRACE(0), each.name, each.condition);
  for (const Refusal& each : refusals())
    add_rule(filter, SCMP_ACT_ERRNO(static_cast<unsigned>(each.error)), each.name, each.condition);
  const int newest = seccomp_syscall_resolve_name(kNewestReviewedCall);
  if (newest < 0) throw CallError{ENOSYS};
  for (int number = newest + 1; number < kCallsForeseen; ++number)
    check_seccomp(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), number, 0));
  check_seccomp(seccomp_load(filter));
}

void forbid_writes_outside(const std::vector<std::string>& folders) {
  using namespace landlock;  // NOLINT(google-build-using-namespace): only within this function.
  const long version = syscall(kCreateRuleset, nullptr, 0, kAskVersion);
  if (version < kVersionWithRenames) return;
  const std::uint64_t content = kWriteFile | (version >= kVersionWithTruncation ? kTruncate : 0);
  const std::uint64_t everything = content | kChangeEntries;
  const Descriptor rules(
      static_cast<int>(syscall(kCreateRuleset, &everything, sizeof everything, 0)));
  const auto allow = [&](int beneath, std::uint64_t allowed) {
    const Rule rule{allowed, beneath};
    return syscall(kAddRule, rules.get(), kPathBeneath, &rule, 0);
  };
  for (const std::string& folder : folders)
    checked(allow(Descriptor(open(folder.c_str(), O_PATH)).get(), everything));
  for (const char* const kernels : {"/dev", "/proc"})
    checked(allow(Descriptor(open(kernels, O_PATH)).get(), content));
  // So that /dev/stdout and /dev/fd/3 can be opened where the user has redirected them to a file.
  for (int number = 0; number <= kLastShellDescriptor; ++number) {
    const int flags = fcntl(number, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY) allow(number, content);
  }
  checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  checked(syscall(kRestrictSelf, rules.get(), 0));
}

}  // namespace caulk::shadow

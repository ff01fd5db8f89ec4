// Keeps signals from Python for a while, and then sends them again. Blocking them would not do:
// another thread would take each, and Python would still run its handler on the main one.
//
// Only Python's main thread may call its functions.
//
// It is a library of its own, and in C, so that it loads wherever libcaulk does not.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

struct Slot {
  struct sigaction programs_action;
  // 0 while the signal is not held. Then 1, and one more each time that it arrives.
  atomic_int count;
};

static struct Slot slots[NSIG];

static void note_arrival(int number, siginfo_t* details, void* context) {
  struct Slot* const slot = &slots[number];
  int seen = atomic_load(&slot->count);
  while (seen > 0) {
    if (atomic_compare_exchange_weak(&slot->count, &seen, seen + 1)) return;
  }
  // The hold ended while this thread was on its way here.
  if (slot->programs_action.sa_flags & SA_SIGINFO) {
    slot->programs_action.sa_sigaction(number, details, context);
  } else {
    slot->programs_action.sa_handler(number);
  }
}

// Gives how often the signal has arrived.
static int end_hold(int number) {
  struct Slot* const slot = &slots[number];
  if (atomic_load(&slot->count) == 0) return 0;
  struct sigaction current;
  sigaction(number, NULL, &current);
  // An action that the program has set meanwhile stays.
  if (current.sa_sigaction == note_arrival) sigaction(number, &slot->programs_action, NULL);
  return atomic_exchange(&slot->count, 0) - 1;
}

// A child has no use for its parent's signals, and may lack the thread that would end the hold.
static void forget_in_child(void) {
  for (int number = 1; number < NSIG; ++number) end_hold(number);
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_in_child);
}

bool caulk_is_holding_signals(void) {
  for (int number = 1; number < NSIG; ++number) {
    if (atomic_load(&slots[number].count) > 0) return true;
  }
  return false;
}

// `numbers` ends with 0.
void caulk_hold_signals(const unsigned char* numbers) {
  for (; *numbers != 0; ++numbers) {
    struct Slot* const slot = &slots[*numbers];
    struct sigaction action;
    sigaction(*numbers, NULL, &action);
    // Native code has taken the signal away from Python.
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) continue;
    if (action.sa_sigaction != note_arrival) slot->programs_action = action;
    action.sa_sigaction = note_arrival;
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~(int)SA_RESETHAND;
    atomic_store(&slot->count, 1);
    sigaction(*numbers, &action, NULL);
  }
}

void caulk_release_signals(void) {
  for (int number = 1; number < NSIG; ++number) {
    for (int arrivals = end_hold(number); arrivals > 0; --arrivals) kill(getpid(), number);
  }
}

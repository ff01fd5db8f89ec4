// Keeps a race in PyTorch from aborting a program that ends just after `backward()`.
//
// That call returns before the autograd thread has let go of the pass, which holds Python objects.
// If Python has begun to shut down by the time that the thread asks for its lock, Python ends the
// thread with pthread_exit, which unwinds through a destructor and so calls std::terminate. Here
// the thread sleeps instead, as it does under Python 3.14.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <string_view>

#include "tools/simulated_gpu/cuda/machine.hpp"

namespace {

// Nothing joins autograd's threads, and only Python ever ends one with `pthread_exit`.
bool is_autograd_thread() {
  // Linux's limit on a thread's name.
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return std::string_view(name.data()).starts_with("pt_autograd_");
}

// Unless it is told that this thread has gone, the engine waits ten seconds for it at exit.
void leave_autograd_engine() {
  void* const torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (torch == nullptr) return;
  const auto engine = reinterpret_cast<void* (*)()>(
      dlsym(torch, "_ZN5torch8autograd6Engine18get_default_engineEv"));
  const auto leave = reinterpret_cast<void (*)(void*)>(
      dlsym(torch, "_ZN5torch8autograd6Engine36decrement_non_reentrant_thread_countEv"));
  if (engine != nullptr && leave != nullptr) leave(engine());
}

}  // namespace

CAULK_CUDA_API void pthread_exit(void* result) {
  if (!is_autograd_thread()) {
    reinterpret_cast<void (*)(void*)>(dlsym(RTLD_NEXT, "pthread_exit"))(result);
  }
  leave_autograd_engine();
  for (;;) pause();
}

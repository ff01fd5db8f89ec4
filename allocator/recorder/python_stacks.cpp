#include "allocator/recorder/python_stacks.hpp"

#include <algorithm>
#include <memory>
#include <new>
#include <tuple>
#include <utility>

namespace caulk::recorder {
namespace {

struct WatchedCode {
  PythonStacks* stacks = nullptr;
  PyObject* code = nullptr;
};

}  // namespace

PythonStacks::PythonStacks(std::string hidden_prefix) : hidden_prefix_(std::move(hidden_prefix)) {
  const PythonLock lock;
  layout_ = find_frame_layout(api_.PyGILState_GetThisThreadState());
}

StackId PythonStacks::capture() {
  using Found = std::optional<StackId>;
  PyThreadState* thread = nullptr;
  const Found found = state_.change_or(Found(StackId::kEmpty), [&](State& state) -> Found {
    // Under the lock, so that no walk is left once `stop` returns.
    if (!state.is_stopped) thread = api_.PyGILState_GetThisThreadState();
    if (thread == nullptr) return StackId::kEmpty;
    if (!layout_) return std::nullopt;
    state.walked.clear();
    walk_frames(*layout_, thread, [&](CallSite site) { state.walked.push_back(site); });
    // The backward pass has none, and should leave the last stack in the cache.
    return state.walked.empty() ? StackId::kEmpty : state.cache.find(state.walked);
  });
  return found ? *found : capture_with_pythons_lock(thread);
}

[[gnu::noinline]] StackId PythonStacks::capture_with_pythons_lock(PyThreadState* thread) try {
  const PythonLock lock;
  const CallSites shown = public_sites(thread);
  CallSites walked;
  if (layout_) walk_frames(*layout_, thread, [&](CallSite site) { walked.push_back(site); });
  const auto find = [&] {
    return state_.change_or(std::optional(StackId::kEmpty), [&](State& state) {
      for (const CallSite& site : hidden_sites(walked, shown).value_or(CallSites()))
        state.cache.hide(site);
      return state.cache.find(shown);
    });
  };
  if (const std::optional<StackId> found = find()) return *found;
  for (const CallSite& site : shown) learn(site);
  return find().value_or(StackId::kEmpty);
} catch (const std::bad_alloc&) {
  return StackId::kEmpty;
}

void PythonStacks::learn(CallSite site) {
  const auto [knows_site, knows_code] = state_.change_or(std::pair(true, true), [&](State& state) {
    return std::pair(state.cache.knows(site), state.cache.knows_code(site.code));
  });
  if (knows_site) return;
  if (!knows_code) watch_for_death(site.code);

  const std::string file = text_attribute(site.code, "co_filename");
  const std::string function = text_attribute(site.code, "co_name");
  const int line = api_.PyCode_Addr2Line(site.code, static_cast<int>(site.offset));
  std::optional<Frame> frame;
  if (!file.starts_with(hidden_prefix_))
    frame = Frame{file, function, static_cast<std::uint32_t>(std::max(line, 0))};
  state_.change_if_whole([&](State& state) { state.cache.learn(site, frame); });
}

// A strong reference would be simpler, but would keep alive all that torch.compile hangs on code.
void PythonStacks::watch_for_death(PyObject* code) {
  // METH_O.
  constexpr int kOneArgument = 8;
  static PyMethodDef method{"caulk_forget_code", &on_death, kOneArgument, nullptr};
  auto watched = std::make_unique<WatchedCode>(WatchedCode{this, code});
  const Reference self = made(api_.PyLong_FromVoidPtr(watched.get()));
  const Reference callback = made(api_.PyCFunction_NewEx(&method, self.get(), nullptr));
  Reference weak_reference = made(api_.PyWeakref_NewRef(code, callback.get()));
  // `on_death` lets go of both.
  std::ignore = std::pair(watched.release(), weak_reference.release());
}

PyObject* PythonStacks::on_death(PyObject* self, PyObject* weak_reference) {
  const Cpython& api = cpython();
  const std::unique_ptr<WatchedCode> watched(static_cast<WatchedCode*>(api.PyLong_AsVoidPtr(self)));
  watched->stacks->state_.change_if_whole([&](State& state) { state.cache.forget(watched->code); });
  // Python drops the result, and with it the reference that `watch_for_death` has kept.
  return weak_reference;
}

void PythonStacks::stop() {
  state_.change_if_whole([](State& state) { state.is_stopped = true; });
}

Stacks PythonStacks::stacks() {
  return state_.use([](State& state) { return state.cache.stacks(); });
}

}  // namespace caulk::recorder

#include "tools/diagnose/history/evidence/origin.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace caulk::diagnose {

Origin origin_of(const trace::Frame& frame) {
  static const RE2 python(R"(\.(py|pyx|ipynb)$|^<|^Cell )", RE2::Latin1);
  static const RE2 installed(R"(.*(?:site|dist)-packages/(([^/.]*).*))", RE2::Latin1);
  // A checkout of PyTorch. A user's folder may have that name too, so what follows must fit.
  static const RE2 torch(
      R"((?:^|/)(torch/(?:_|(?:nn|optim|autograd|utils|distributed|cuda|amp|fx|jit|profiler|ao)/)"
      R"(|(?:functional|serialization|storage|overrides)\.py).*))",
      RE2::Latin1);
  // The profiler gives the standard library's paths without their folder.
  static const RE2 of_python(
      R"(^<(frozen|string|eval_with_key|decorator|unknown|built-in)|/torchinductor_|/lib/python3[^/]*/)"
      R"(|/Lib/|^(multiprocessing|concurrent|asyncio|importlib|unittest|collections)/)"
      R"(|^(threading|runpy|contextlib|functools|typing|copy|timeit|queue)\.py$)",
      RE2::Latin1);
  static const RE2 launcher(
      "ipykernel.*|IPython|tornado|traitlets|zmq|google|debugpy|_?pydev.*|_?pytest|pluggy|click|"
      "typer|fire|hydra|absl|ray|uvicorn|uvloop|anyio|starlette|gradio|nest_asyncio|decorator|"
      "ipdb|pudb|wrapt|jaxtyping|beartype|typeguard|tqdm|triton|caulk");
  // An editor brings its own copy of its debugger, and a profiler's paths lack site-packages.
  static const RE2 tool(R"((?:^|/)(IPython|ipykernel|tornado|traitlets|debugpy|_?pydev\w*)/)"
                        R"(|(?:^|/)(?:pydev\w*|ipykernel_launcher|i?pdb|bdb|cProfile)\.py$)"
                        R"(|(?:^|/)caulk/(?:boot/|_\w+[./]))",
                        RE2::Latin1);

  std::string path(frame.file);
  std::ranges::replace(path, '\\', '/');
  if (!RE2::PartialMatch(path, python)) return {};
  Origin origin{Owner::kLibrary};
  if (RE2::FullMatch(path, installed, &origin.path, &origin.package)) {
    if (origin.package == "torch" || origin.package == "torch_npu") origin.owner = Owner::kTorch;
    if (RE2::FullMatch(origin.package, launcher)) origin.owner = Owner::kPython;
    return origin;
  }
  if (RE2::PartialMatch(path, tool, &origin.package)) return {Owner::kPython, origin.package, path};
  if (RE2::PartialMatch(path, torch, &origin.path)) return {Owner::kTorch, "torch", origin.path};
  return {RE2::PartialMatch(path, of_python) ? Owner::kPython : Owner::kUser, "", path};
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

}  // namespace caulk::diagnose

// The model is large enough to have a directory of its own.
#include "tools/replay/pytorch/pytorch_policy.hpp"

namespace caulk::replay {

PolicyFactory pytorch_policy(std::string_view settings) {
  return factory_of<pytorch::PytorchPolicy>(pytorch::Settings::parse(settings));
}

}  // namespace caulk::replay

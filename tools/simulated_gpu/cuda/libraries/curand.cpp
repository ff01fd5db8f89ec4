// cuRAND's interface for the host, which CuPy uses. PyTorch has kernels of its own.
#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): cuRAND's names.
namespace caulk::simulated_gpu {

MAKES_HANDLE(curandCreateGenerator)
SUCCEEDS(curandDestroyGenerator)
SUCCEEDS(curandGenerate)
SUCCEEDS(curandGenerateLogNormal)
SUCCEEDS(curandGenerateLogNormalDouble)
SUCCEEDS(curandGenerateLongLong)
SUCCEEDS(curandGenerateNormal)
SUCCEEDS(curandGenerateNormalDouble)
SUCCEEDS(curandGeneratePoisson)
SUCCEEDS(curandGenerateUniform)
SUCCEEDS(curandGenerateUniformDouble)
SUCCEEDS(curandSetGeneratorOffset)
SUCCEEDS(curandSetGeneratorOrdering)
SUCCEEDS(curandSetPseudoRandomGeneratorSeed)
SUCCEEDS(curandSetStream)

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)

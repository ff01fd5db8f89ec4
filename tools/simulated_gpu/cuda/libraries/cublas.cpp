// cuBLAS and cuBLASLt. PyTorch gives them workspaces from its allocator, so those are counted.
#include <array>
#include <cstddef>
#include <cstring>

#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): cuBLAS's names.
namespace caulk::simulated_gpu {
namespace {

// One cublasLtMatmulHeuristicResult_t. All zeros is a working algorithm that needs no workspace.
using MatmulAlgorithm = std::array<char, 96>;

}  // namespace

MAKES_HANDLE(cublasCreate_v2)
ANSWERS(cublasGetMathMode, 2, int, 0)
ANSWERS(cublasGetPointerMode_v2, 2, int, 0)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSetPointerMode_v2)
SUCCEEDS(cublasSetSmCountTarget)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetWorkspace_v2)

SUCCEEDS(cublasCdotc_v2)
SUCCEEDS(cublasCdotu_v2)
SUCCEEDS(cublasDdot_v2)
SUCCEEDS(cublasDotEx)
SUCCEEDS(cublasGemmEx)
SUCCEEDS(cublasGemmStridedBatchedEx)
SUCCEEDS(cublasSdot_v2)
SUCCEEDS(cublasSgemmEx)
SUCCEEDS(cublasZdotc_v2)
SUCCEEDS(cublasZdotu_v2)
IN_EACH_PRECISION(SUCCEEDS, cublas, gemm_v2)
IN_EACH_PRECISION(SUCCEEDS, cublas, gemmStridedBatched)
IN_EACH_PRECISION(SUCCEEDS, cublas, gemv_v2)
IN_EACH_PRECISION(SUCCEEDS, cublas, getrfBatched)
IN_EACH_PRECISION(SUCCEEDS, cublas, trsm_v2)
IN_EACH_PRECISION(SUCCEEDS, cublas, trsmBatched)
// The batched solvers tell the host whether their arguments were valid.
IN_EACH_PRECISION(ANSWERS, cublas, gelsBatched, 10, int, 0)
IN_EACH_PRECISION(ANSWERS, cublas, geqrfBatched, 7, int, 0)
IN_EACH_PRECISION(ANSWERS, cublas, getrsBatched, 10, int, 0)

MAKES_HANDLE(cublasLtCreate)
MAKES_HANDLE(cublasLtMatmulDescCreate)
MAKES_HANDLE(cublasLtMatmulPreferenceCreate)
MAKES_HANDLE(cublasLtMatrixLayoutCreate)
SUCCEEDS(cublasLtDestroy)
SUCCEEDS(cublasLtMatmul)
SUCCEEDS(cublasLtMatmulAlgoConfigSetAttribute)
SUCCEEDS(cublasLtMatmulAlgoInit)
SUCCEEDS(cublasLtMatmulDescDestroy)
SUCCEEDS(cublasLtMatmulDescSetAttribute)
SUCCEEDS(cublasLtMatmulPreferenceDestroy)
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
SUCCEEDS(cublasLtMatrixLayoutDestroy)
SUCCEEDS(cublasLtMatrixLayoutSetAttribute)
ANSWERS(cublasLtMatmulAlgoCheck, 8, MatmulAlgorithm, {})

CAULK_CUDA_API int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*,
                                                  int, MatmulAlgorithm* results, int* found) {
  *results = {};
  *found = 1;
  return 0;
}

CAULK_CUDA_API int cublasLtMatmulAlgoConfigGetAttribute(void*, int, void* value, std::size_t size,
                                                        std::size_t* written) {
  if (value != nullptr) std::memset(value, 0, size);
  if (written != nullptr) *written = size;
  return 0;
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)

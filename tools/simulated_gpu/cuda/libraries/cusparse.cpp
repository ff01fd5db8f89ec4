// cuSPARSE, where the size of the result is known without the values.
#include <cstddef>

#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): cuSPARSE's names.
namespace caulk::simulated_gpu {
namespace {

constexpr int kSparseNotSupported = 10;
constexpr const char* kSparseWorkspaces = "cuSPARSE's workspaces";

}  // namespace

CAULK_CUDA_API const char* cusparseGetErrorString() { return kRefusal; }

MAKES_HANDLE(cusparseCreate)
MAKES_HANDLE(cusparseCreateBsrsm2Info)
MAKES_HANDLE(cusparseCreateBsrsv2Info)
MAKES_HANDLE(cusparseCreateCoo)
MAKES_HANDLE(cusparseCreateCsr)
MAKES_HANDLE(cusparseCreateDnMat)
MAKES_HANDLE(cusparseCreateDnVec)
MAKES_HANDLE(cusparseCreateMatDescr)
MAKES_HANDLE(cusparseSpGEMM_createDescr)
MAKES_HANDLE(cusparseSpSM_createDescr)
MAKES_HANDLE(cusparseSpSV_createDescr)
SUCCEEDS(cusparseCooSetStridedBatch)
SUCCEEDS(cusparseCsrSetPointers)
SUCCEEDS(cusparseCsrSetStridedBatch)
SUCCEEDS(cusparseDestroy)
SUCCEEDS(cusparseDestroyBsrsm2Info)
SUCCEEDS(cusparseDestroyBsrsv2Info)
SUCCEEDS(cusparseDestroyDnMat)
SUCCEEDS(cusparseDestroyDnVec)
SUCCEEDS(cusparseDestroyMatDescr)
SUCCEEDS(cusparseDestroySpMat)
SUCCEEDS(cusparseDnMatSetStridedBatch)
SUCCEEDS(cusparseSetMatDiagType)
SUCCEEDS(cusparseSetMatFillMode)
SUCCEEDS(cusparseSetMatIndexBase)
SUCCEEDS(cusparseSetMatType)
SUCCEEDS(cusparseSetPointerMode)
SUCCEEDS(cusparseSetStream)
SUCCEEDS(cusparseSpGEMM_destroyDescr)
SUCCEEDS(cusparseSpMatSetAttribute)
SUCCEEDS(cusparseSpSM_destroyDescr)
SUCCEEDS(cusparseSpSV_destroyDescr)

SUCCEEDS(cusparseCreateIdentityPermutation)
SUCCEEDS(cusparseSDDMM)
SUCCEEDS(cusparseSDDMM_preprocess)
SUCCEEDS(cusparseSpMM)
SUCCEEDS(cusparseSpMV)
SUCCEEDS(cusparseSpSM_analysis)
SUCCEEDS(cusparseSpSM_solve)
SUCCEEDS(cusparseSpSV_analysis)
SUCCEEDS(cusparseSpSV_solve)
SUCCEEDS(cusparseXcoo2csr)
SUCCEEDS(cusparseXcoosortByRow)
SUCCEEDS(cusparseXcsr2coo)
SUCCEEDS(cusparseXcsrsort)
IN_EACH_PRECISION(SUCCEEDS, cusparse, bsrmm)
IN_EACH_PRECISION(SUCCEEDS, cusparse, bsrmv)
IN_EACH_PRECISION(SUCCEEDS, cusparse, bsrsm2_analysis)
IN_EACH_PRECISION(SUCCEEDS, cusparse, bsrsm2_solve)
IN_EACH_PRECISION(SUCCEEDS, cusparse, bsrsv2_analysis)
IN_EACH_PRECISION(SUCCEEDS, cusparse, bsrsv2_solve)
// The position -1 says that no pivot is zero.
ANSWERS(cusparseXbsrsm2_zeroPivot, 3, int, -1)
ANSWERS(cusparseXbsrsv2_zeroPivot, 3, int, -1)

NEEDS_NO_MEMORY(cusparseSDDMM_bufferSize, 11, std::size_t, kSparseWorkspaces)
NEEDS_NO_MEMORY(cusparseSpMM_bufferSize, 11, std::size_t, kSparseWorkspaces)
NEEDS_NO_MEMORY(cusparseSpMV_bufferSize, 10, std::size_t, kSparseWorkspaces)
NEEDS_NO_MEMORY(cusparseSpSM_bufferSize, 11, std::size_t, kSparseWorkspaces)
NEEDS_NO_MEMORY(cusparseSpSV_bufferSize, 10, std::size_t, kSparseWorkspaces)
NEEDS_NO_MEMORY(cusparseXcoosort_bufferSizeExt, 7, std::size_t, kSparseWorkspaces)
NEEDS_NO_MEMORY(cusparseXcsrsort_bufferSizeExt, 7, std::size_t, kSparseWorkspaces)
IN_EACH_PRECISION(NEEDS_NO_MEMORY, cusparse, bsrsm2_bufferSize, 14, int, kSparseWorkspaces)
IN_EACH_PRECISION(NEEDS_NO_MEMORY, cusparse, bsrsv2_bufferSize, 12, int, kSparseWorkspaces)

// How many entries the result has depends on where the operands have theirs.
#define NEEDS_ENTRIES(name) \
  REFUSES(name, "sums and products of two sparse matrices", kSparseNotSupported)

NEEDS_ENTRIES(cusparseSpGEMM_compute)
NEEDS_ENTRIES(cusparseSpGEMM_copy)
NEEDS_ENTRIES(cusparseSpGEMM_workEstimation)
NEEDS_ENTRIES(cusparseSpMatGetSize)
NEEDS_ENTRIES(cusparseXcsrgeam2Nnz)
IN_EACH_PRECISION(NEEDS_ENTRIES, cusparse, csrgeam2)
IN_EACH_PRECISION(NEEDS_ENTRIES, cusparse, csrgeam2_bufferSizeExt)

// Only the real library knows the size of a compressed matrix.
#define NEEDS_CUSPARSELT(name) REFUSES(name, "cuSPARSELt", kSparseNotSupported)

NEEDS_CUSPARSELT(cusparseLtDenseDescriptorInit)
NEEDS_CUSPARSELT(cusparseLtInit)
NEEDS_CUSPARSELT(cusparseLtMatDescriptorDestroy)
NEEDS_CUSPARSELT(cusparseLtMatmul)
NEEDS_CUSPARSELT(cusparseLtMatmulAlgGetAttribute)
NEEDS_CUSPARSELT(cusparseLtMatmulAlgSelectionInit)
NEEDS_CUSPARSELT(cusparseLtMatmulAlgSetAttribute)
NEEDS_CUSPARSELT(cusparseLtMatmulDescSetAttribute)
NEEDS_CUSPARSELT(cusparseLtMatmulDescriptorInit)
NEEDS_CUSPARSELT(cusparseLtMatmulGetWorkspace)
NEEDS_CUSPARSELT(cusparseLtMatmulPlanDestroy)
NEEDS_CUSPARSELT(cusparseLtMatmulPlanInit)
NEEDS_CUSPARSELT(cusparseLtMatmulSearch)
NEEDS_CUSPARSELT(cusparseLtSpMMACompress2)
NEEDS_CUSPARSELT(cusparseLtSpMMACompressedSize2)
NEEDS_CUSPARSELT(cusparseLtStructuredDescriptorInit)

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)

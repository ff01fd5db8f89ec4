// cuSOLVER's dense routines. Each reports its outcome in device memory, where zero means success.
#include <cstdarg>
#include <cstddef>

#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): cuSOLVER's names.
namespace caulk::simulated_gpu {
namespace {

constexpr const char* kSolverWorkspaces = "cuSOLVER's workspaces";

}  // namespace

MAKES_HANDLE(cusolverDnCreate)
MAKES_HANDLE(cusolverDnCreateGesvdjInfo)
MAKES_HANDLE(cusolverDnCreateParams)
MAKES_HANDLE(cusolverDnCreateSyevjInfo)
SUCCEEDS(cusolverDnDestroy)
SUCCEEDS(cusolverDnDestroyGesvdjInfo)
SUCCEEDS(cusolverDnDestroyParams)
SUCCEEDS(cusolverDnDestroySyevjInfo)
SUCCEEDS(cusolverDnSetStream)
SUCCEEDS(cusolverDnXgesvdjSetMaxSweeps)
SUCCEEDS(cusolverDnXgesvdjSetSortEig)
SUCCEEDS(cusolverDnXgesvdjSetTolerance)
SUCCEEDS(cusolverDnXsyevjSetSortEig)
SUCCEEDS(cusolverDnXpotrs)
IN_EACH_PRECISION(SUCCEEDS, cusolverDn, getrs)
IN_EACH_PRECISION(SUCCEEDS, cusolverDn, potrfBatched)
IN_EACH_PRECISION(SUCCEEDS, cusolverDn, potrs)
IN_EACH_PRECISION(SUCCEEDS, cusolverDn, potrsBatched)

// A routine, and the query that answers at `position` how many elements of workspace it needs.
#define SOLVES(name, position) \
  SUCCEEDS(name)               \
  NEEDS_NO_MEMORY(name##_bufferSize, position, int, kSolverWorkspaces)

// For a routine that has one name for real numbers and another for complex ones.
#define SOLVES_AS(real, complex, position) \
  SOLVES(cusolverDnS##real, position)      \
  SOLVES(cusolverDnD##real, position)      \
  SOLVES(cusolverDnC##complex, position)   \
  SOLVES(cusolverDnZ##complex, position)

IN_EACH_PRECISION(SOLVES, cusolverDn, geqrf, 6)
IN_EACH_PRECISION(SOLVES, cusolverDn, gesvd, 4)
IN_EACH_PRECISION(SOLVES, cusolverDn, gesvdaStridedBatched, 17)
IN_EACH_PRECISION(SOLVES, cusolverDn, gesvdj, 13)
IN_EACH_PRECISION(SOLVES, cusolverDn, gesvdjBatched, 12)
IN_EACH_PRECISION(SOLVES, cusolverDn, getrf, 6)
IN_EACH_PRECISION(SOLVES, cusolverDn, potrf, 6)
IN_EACH_PRECISION(SOLVES, cusolverDn, sytrf, 5)
SOLVES_AS(orgqr, ungqr, 8)
SOLVES_AS(ormqr, unmqr, 12)
SOLVES_AS(syevd, heevd, 8)
SOLVES_AS(syevj, heevj, 8)
SOLVES_AS(syevjBatched, heevjBatched, 8)

// The routines for any type answer in bytes: for the device, and in the next argument for the host.
#define SOLVES_ANY_TYPE(name, position)                               \
  SUCCEEDS(name)                                                      \
  CAULK_CUDA_API int name##_bufferSize(void* first, ...) {            \
    note_uncounted(kSolverWorkspaces);                                \
    std::va_list rest;                                                \
    va_start(rest, first);                                            \
    *static_cast<std::size_t*>(skip_to_argument(position, rest)) = 0; \
    *va_arg(rest, std::size_t*) = 0;                                  \
    va_end(rest);                                                     \
    return 0;                                                         \
  }

SOLVES_ANY_TYPE(cusolverDnXgeev, 18)
SOLVES_ANY_TYPE(cusolverDnXgeqrf, 11)
SOLVES_ANY_TYPE(cusolverDnXpotrf, 9)
SOLVES_ANY_TYPE(cusolverDnXsyevBatched, 12)
SOLVES_ANY_TYPE(cusolverDnXsyevd, 12)
SOLVES_ANY_TYPE(cusolverDnXsytrs, 12)

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)

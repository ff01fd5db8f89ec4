// Whole features that PyTorch can ask for and that are not simulated. Each call fails with its
// library's error, where it might otherwise crash in the real library.
#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names.
namespace caulk::simulated_gpu {
namespace {

// CU_FILE_PLATFORM_NOT_SUPPORTED.
constexpr int kFileNotSupported = 5009;

}  // namespace

#define NEEDS_ASYNC_POOLS(name) REFUSES(name, "the cudaMallocAsync backend", kNotSupported)
NEEDS_ASYNC_POOLS(cudaDeviceGetDefaultMemPool)
NEEDS_ASYNC_POOLS(cudaDeviceGetGraphMemAttribute)
NEEDS_ASYNC_POOLS(cudaDeviceSetGraphMemAttribute)
NEEDS_ASYNC_POOLS(cudaFreeAsync)
NEEDS_ASYNC_POOLS(cudaMallocAsync)
NEEDS_ASYNC_POOLS(cudaMemPoolGetAttribute)
NEEDS_ASYNC_POOLS(cudaMemPoolSetAccess)
NEEDS_ASYNC_POOLS(cudaMemPoolSetAttribute)
NEEDS_ASYNC_POOLS(cudaMemPoolTrimTo)

#define NEEDS_GRAPH_NODES(name) REFUSES(name, "editing or inspecting a CUDA graph", kNotSupported)
NEEDS_GRAPH_NODES(cudaGraphAddNode)
NEEDS_GRAPH_NODES(cudaGraphConditionalHandleCreate)
NEEDS_GRAPH_NODES(cudaGraphDebugDotPrint)
NEEDS_GRAPH_NODES(cudaGraphNodeGetDependencies)
NEEDS_GRAPH_NODES(cudaStreamBeginCaptureToGraph)
NEEDS_GRAPH_NODES(cudaStreamUpdateCaptureDependencies)

REFUSES(cudaLibraryGetManaged, "the address of a kernel's symbol", kNotSupported)
REFUSES(cudaGetSymbolAddress, "the address of a kernel's symbol", kNotSupported)
REFUSES(cudaLibraryGetGlobal, "the address of a kernel's symbol", kNotSupported)
REFUSES(cudaLibraryGetUnifiedFunction, "the address of a kernel's symbol", kNotSupported)

#define NEEDS_CUFILE(name, status) REFUSES(name, "GPUDirect Storage", status)
NEEDS_CUFILE(cuFileBufDeregister, kFileNotSupported)
NEEDS_CUFILE(cuFileBufRegister, kFileNotSupported)
NEEDS_CUFILE(cuFileHandleDeregister, kFileNotSupported)
NEEDS_CUFILE(cuFileHandleRegister, kFileNotSupported)
NEEDS_CUFILE(cuFileReadAsync, kFileNotSupported)
NEEDS_CUFILE(cuFileWriteAsync, kFileNotSupported)
// cuFile's reads and writes return a count of bytes, or an error as a negative one.
NEEDS_CUFILE(cuFileRead, -kFileNotSupported)
NEEDS_CUFILE(cuFileWrite, -kFileNotSupported)

#define NEEDS_NVSHMEM(name, status) REFUSES(name, "NVSHMEM", status)
NEEDS_NVSHMEM(nvshmem_barrier_all, 1)
NEEDS_NVSHMEM(nvshmem_free, 1)
NEEDS_NVSHMEM(nvshmem_init, 1)
NEEDS_NVSHMEM(nvshmem_selected_device_transport, 1)
NEEDS_NVSHMEM(nvshmem_team_n_pes, 1)
NEEDS_NVSHMEM(nvshmem_team_split_strided, 1)
NEEDS_NVSHMEM(nvshmemid_hostlib_finalize, 1)
NEEDS_NVSHMEM(nvshmemid_hostlib_init_attr, 1)
NEEDS_NVSHMEM(nvshmemx_alltoallmem_on_stream, 1)
NEEDS_NVSHMEM(nvshmemx_broadcastmem_on_stream, 1)
NEEDS_NVSHMEM(nvshmemx_cumodule_init, 1)
NEEDS_NVSHMEM(nvshmemx_get_uniqueid, 1)
NEEDS_NVSHMEM(nvshmemx_getmem_on_stream, 1)
NEEDS_NVSHMEM(nvshmemx_putmem_on_stream, 1)
NEEDS_NVSHMEM(nvshmemx_putmem_signal_on_stream, 1)
NEEDS_NVSHMEM(nvshmemx_set_attr_uniqueid_args, 1)
NEEDS_NVSHMEM(nvshmemx_signal_wait_until_on_stream, 1)
// NVSHMEM's calls for which failure is a null pointer or "not initialised".
NEEDS_NVSHMEM(nvshmem_malloc, 0)
NEEDS_NVSHMEM(nvshmem_ptr, 0)
NEEDS_NVSHMEM(nvshmemid_init_status, 0)
NEEDS_NVSHMEM(nvshmemx_mc_ptr, 0)

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)

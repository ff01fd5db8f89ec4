// NCCL, for one rank whose peers are imagined. A collective waits for nobody and moves no data.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "tools/simulated_gpu/cuda/hooks.hpp"
#include "tools/simulated_gpu/cuda/runtime/calls.hpp"
#include "tools/simulated_gpu/cuda/runtime/last_upload.hpp"
#include "tools/simulated_gpu/cuda/stubs.hpp"

// NOLINTBEGIN(readability-identifier-naming): NCCL's names.
namespace caulk::simulated_gpu {
namespace {

constexpr int kNcclCudaError = 1;
constexpr int kNcclInvalidUsage = 5;

struct NcclId {
  std::array<char, 128> bytes{};
};

struct Communicator {
  int ranks = 0;
  int rank = 0;
};

thread_local int ranks_in_next_split = 0;

int join_as(Communicator** made, int ranks, int rank) {
  note_uncounted("NCCL's buffers");
  *made = new Communicator{ranks, rank};
  return 0;
}

int nccl_status(int cuda_status) { return cuda_status == 0 ? 0 : kNcclCudaError; }

// So that what the stream is given to use stays busy for a while, as under a real collective.
int communicate_on(void* stream) {
  return nccl_status(code_of([&] { launch_on(static_cast<cudaStream_t>(stream)); }));
}

}  // namespace

CAULK_CUDA_API int ncclGetUniqueId(NcclId* id) {
  *id = {};
  return 0;
}

CAULK_CUDA_API int ncclCommInitRank(Communicator** made, int ranks, NcclId, int rank) {
  return join_as(made, ranks, rank);
}

CAULK_CUDA_API int ncclCommInitRankConfig(Communicator** made, int ranks, NcclId, int rank) {
  return join_as(made, ranks, rank);
}

CAULK_CUDA_API int ncclCommInitRankScalable(Communicator** made, int ranks, int rank) {
  return join_as(made, ranks, rank);
}

CAULK_CUDA_API int ncclCommInitAll(Communicator** made, int ranks) {
  for (int rank = 0; rank < ranks; ++rank) join_as(made + rank, ranks, rank);
  return 0;
}

CAULK_CUDA_API void caulk_simulated_gpu_expect_split(int ranks) { ranks_in_next_split = ranks; }

// PyTorch's key is the new rank. No argument tells how many peers chose this color, so unless the
// size was announced it is the least possible: more could make PyTorch overrun its lists of
// tensors.
CAULK_CUDA_API int ncclCommSplit(Communicator*, int color, int key, Communicator** made) {
  constexpr int kStaysOut = -1;
  const int ranks = std::max(key + 1, std::exchange(ranks_in_next_split, 0));
  *made = nullptr;
  return color == kStaysOut ? 0 : join_as(made, ranks, key);
}

CAULK_CUDA_API int ncclCommDestroy(Communicator* communicator) {
  delete communicator;
  return 0;
}

CAULK_CUDA_API int ncclCommAbort(Communicator* communicator) {
  return ncclCommDestroy(communicator);
}

CAULK_CUDA_API int ncclCommCount(const Communicator* communicator, int* ranks) {
  *ranks = communicator->ranks;
  return 0;
}

CAULK_CUDA_API int ncclCommUserRank(const Communicator* communicator, int* rank) {
  *rank = communicator->rank;
  return 0;
}

CAULK_CUDA_API const char* ncclGetErrorString() { return kRefusal; }
CAULK_CUDA_API const char* ncclGetLastError() { return ""; }

CAULK_CUDA_API int ncclMemAlloc(void** pointer, std::size_t size) {
  return nccl_status(cudaMalloc(pointer, size));
}

CAULK_CUDA_API int ncclMemFree(void* pointer) { return nccl_status(cudaFree(pointer)); }

CAULK_CUDA_API int ncclRedOpCreatePreMulSum(int* operation) {
  *operation = 0;  // A plain sum.
  return 0;
}

CAULK_CUDA_API int ncclBcast(const void* buffer, std::size_t, int, int, Communicator*,
                             void* stream) {
  const int status = communicate_on(stream);
  LastUpload::of_this_thread().note_broadcast(buffer);
  return status;
}

CAULK_CUDA_API int ncclBroadcast(const void*, const void* to, std::size_t count, int type, int root,
                                 Communicator* communicator, void* stream) {
  return ncclBcast(to, count, type, root, communicator, stream);
}

CAULK_CUDA_API int ncclBroadcastConfig(const void*, const void* to, std::size_t count, int type,
                                       int root, Communicator* communicator, void* stream) {
  return ncclBcast(to, count, type, root, communicator, stream);
}

ANSWERS(ncclCommGetAsyncError, 2, int, 0)
ANSWERS(ncclCommMemStats, 3, std::uint64_t, 0)
ANSWERS(ncclCommRegister, 4, void*, opaque_handle())
ANSWERS(ncclCommWindowRegister, 4, void*, opaque_handle())
SUCCEEDS(ncclCommDeregister)
SUCCEEDS(ncclCommFinalize)
SUCCEEDS(ncclCommResume)
SUCCEEDS(ncclCommRevoke)
SUCCEEDS(ncclCommSuspend)
SUCCEEDS(ncclCommWindowDeregister)
SUCCEEDS(ncclGroupEnd)
SUCCEEDS(ncclGroupStart)
SUCCEEDS(ncclRedOpDestroy)
SUCCEEDS(ncclSetEncryption)

#define COMMUNICATES(name, stream_position) \
  WITH_ARGUMENT(name, stream_position, communicate_on(argument))

COMMUNICATES(ncclAllGather, 6)
COMMUNICATES(ncclAllGatherConfig, 6)
COMMUNICATES(ncclAllReduce, 7)
COMMUNICATES(ncclAllReduceConfig, 7)
COMMUNICATES(ncclAlltoAll, 6)
COMMUNICATES(ncclAlltoAllConfig, 6)
COMMUNICATES(ncclGather, 7)
COMMUNICATES(ncclGatherConfig, 7)
COMMUNICATES(ncclReduce, 8)
COMMUNICATES(ncclReduceConfig, 8)
COMMUNICATES(ncclReduceScatter, 7)
COMMUNICATES(ncclReduceScatterConfig, 7)
COMMUNICATES(ncclRecv, 6)
COMMUNICATES(ncclSend, 6)

REFUSES(ncclCommGetUniqueId, "resizing a process group", kNcclInvalidUsage)
REFUSES(ncclCommGrow, "resizing a process group", kNcclInvalidUsage)
REFUSES(ncclCommShrink, "resizing a process group", kNcclInvalidUsage)
REFUSES(ncclGroupSimulateEnd, "timing a collective", kNcclInvalidUsage)
REFUSES(ncclDevCommCreate, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclDevCommDestroy, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclGetLsaMultimemDevicePointer, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclGetMultimemDeviceLeInfo, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclGetPeerDeviceLeInfo, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclGetPeerDevicePointer, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclPutSignal, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclSignal, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclWaitSignal, "symmetric memory", kNcclInvalidUsage)
REFUSES(ncclWinGetUserPtr, "symmetric memory", kNcclInvalidUsage)

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-identifier-naming)

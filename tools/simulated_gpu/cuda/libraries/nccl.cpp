// NCCL, for one rank whose peers are imagined. A collective waits for nobody and moves no data.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "tools/simulated_gpu/cuda/hooks.hpp"
#include "tools/simulated_gpu/cuda/libraries/nccl_buffers.hpp"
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

using Purpose = NcclBuffers::Purpose;

struct Communicator {
  int ranks = 0;
  int rank = 0;
  NcclBuffers buffers;
};

thread_local int ranks_in_next_split = 0;
std::atomic<const char*> last_nccl_error{""};

int join_as(Communicator** made, int ranks, int rank, int device = current_device()) {
  *made = new Communicator{ranks, rank, NcclBuffers(device, ranks)};
  return 0;
}

int nccl_status(int cuda_status) {
  if (cuda_status == 0) return 0;
  last_nccl_error =
      cuda_status == DriverError::kOutOfMemoryResult ? "Cuda failure 2 'out of memory'" : kRefusal;
  return kNcclCudaError;
}

// The launch keeps what the stream is given to use busy for a while, as a real collective does.
template <typename Connect>
int communicate_on(cudaStream_t stream, Connect connect) {
  return nccl_status(code_of([&] {
    connect();
    launch_on(stream);
  }));
}

// NCCL chooses among the `algorithms` by the size of each call, so a job comes to use them all.
int collective(Communicator* group, cudaStream_t stream,
               std::initializer_list<Purpose> algorithms) {
  return communicate_on(stream, [&] {
    for (const Purpose algorithm : algorithms) group->buffers.connect(algorithm);
  });
}

// With each rank from `first` to `last`.
int exchange_with(int first, int last, Communicator* group, cudaStream_t stream,
                  std::initializer_list<Purpose> directions) {
  return communicate_on(stream, [&] {
    for (int peer = first; peer <= last; ++peer) {
      if (peer == group->rank) continue;
      for (const Purpose direction : directions) group->buffers.connect(direction, peer);
    }
  });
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

CAULK_CUDA_API int ncclCommInitAll(Communicator** made, int ranks, const int* devices) {
  for (int rank = 0; rank < ranks; ++rank)
    join_as(made + rank, ranks, rank, devices != nullptr ? devices[rank] : rank);
  return 0;
}

CAULK_CUDA_API void caulk_simulated_gpu_expect_split(int ranks) { ranks_in_next_split = ranks; }

// PyTorch's key is the new rank. No argument tells how many peers chose this color, so unless the
// size was announced it is the least possible: more could make PyTorch overrun its lists of
// tensors.
CAULK_CUDA_API int ncclCommSplit(Communicator* parent, int color, int key, Communicator** made) {
  constexpr int kStaysOut = -1;
  const int ranks = std::max(key + 1, std::exchange(ranks_in_next_split, 0));
  *made = nullptr;
  return color == kStaysOut ? 0 : join_as(made, ranks, key, parent->buffers.device());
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

CAULK_CUDA_API const char* ncclGetErrorString(int status) {
  return status == kNcclCudaError ? "unhandled cuda error (run with NCCL_DEBUG=INFO for details)"
                                  : kRefusal;
}

CAULK_CUDA_API const char* ncclGetLastError() { return last_nccl_error; }

CAULK_CUDA_API int ncclMemAlloc(void** pointer, std::size_t size) {
  return nccl_status(cudaMalloc(pointer, size));
}

CAULK_CUDA_API int ncclMemFree(void* pointer) { return nccl_status(cudaFree(pointer)); }

CAULK_CUDA_API int ncclRedOpCreatePreMulSum(int* operation) {
  *operation = 0;  // A plain sum.
  return 0;
}

CAULK_CUDA_API int ncclBcast(const void* buffer, std::size_t, int, int, Communicator* group,
                             cudaStream_t stream) {
  const int status = collective(group, stream, {Purpose::kRing});
  LastUpload::of_this_thread().note_broadcast(buffer);
  return status;
}

CAULK_CUDA_API int ncclBroadcast(const void*, const void* to, std::size_t count, int type, int root,
                                 Communicator* group, cudaStream_t stream) {
  return ncclBcast(to, count, type, root, group, stream);
}

CAULK_CUDA_API int ncclReduce(const void*, void*, std::size_t, int, int, int, Communicator* group,
                              cudaStream_t stream) {
  return collective(group, stream, {Purpose::kRing});
}

CAULK_CUDA_API int ncclAllGather(const void*, void*, std::size_t, int, Communicator* group,
                                 cudaStream_t stream) {
  return collective(group, stream, {Purpose::kRing, Purpose::kSwitch});
}

CAULK_CUDA_API int ncclReduceScatter(const void*, void*, std::size_t, int, int, Communicator* group,
                                     cudaStream_t stream) {
  return collective(group, stream, {Purpose::kRing, Purpose::kSwitch});
}

CAULK_CUDA_API int ncclAllReduce(const void*, void*, std::size_t, int, int, Communicator* group,
                                 cudaStream_t stream) {
  return collective(group, stream, {Purpose::kRing, Purpose::kTree, Purpose::kSwitch});
}

CAULK_CUDA_API int ncclSend(const void*, std::size_t, int, int peer, Communicator* group,
                            cudaStream_t stream) {
  return exchange_with(peer, peer, group, stream, {Purpose::kSending});
}

CAULK_CUDA_API int ncclRecv(void*, std::size_t, int, int peer, Communicator* group,
                            cudaStream_t stream) {
  return exchange_with(peer, peer, group, stream, {Purpose::kReceiving});
}

CAULK_CUDA_API int ncclAlltoAll(const void*, void*, std::size_t, int, Communicator* group,
                                cudaStream_t stream) {
  return exchange_with(0, group->ranks - 1, group, stream,
                       {Purpose::kSending, Purpose::kReceiving});
}

CAULK_CUDA_API int ncclGather(const void*, void*, std::size_t, int, int root, Communicator* group,
                              cudaStream_t stream) {
  return root == group->rank
             ? exchange_with(0, group->ranks - 1, group, stream, {Purpose::kReceiving})
             : exchange_with(root, root, group, stream, {Purpose::kSending});
}

// The same call, with one more argument at its end.
#define ALSO_WITH_CONFIG(name) \
  extern "C" decltype(name) name##Config __attribute__((alias(#name), visibility("default")));

ALSO_WITH_CONFIG(ncclAllGather)
ALSO_WITH_CONFIG(ncclAllReduce)
ALSO_WITH_CONFIG(ncclAlltoAll)
ALSO_WITH_CONFIG(ncclBroadcast)
ALSO_WITH_CONFIG(ncclGather)
ALSO_WITH_CONFIG(ncclReduce)
ALSO_WITH_CONFIG(ncclReduceScatter)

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

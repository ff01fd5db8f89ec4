// What the simulated GPU offers beyond CUDA, so that a simulated run or a test can see inside it.
#pragma once

#include <cstddef>
#include <cstdint>

struct CUstream_st;

extern "C" {

// Tells a simulation that this Python process has its guards on uploads and loggers.
void caulk_simulated_gpu_note_guards();

// The most memory ever taken, not counting the context. It is 0 for a GPU that is not there.
std::uint64_t caulk_simulated_gpu_peak(int device);
// The most managed memory ever held. It may lie on the host, so the peak above leaves it out.
std::uint64_t caulk_simulated_gpu_managed_peak(int device);
// The most that NCCL has held of it at once. The peak above counts NCCL's memory too.
std::uint64_t caulk_simulated_gpu_nccl_peak(int device);
// How often NCCL has found no room on a card. No observer of PyTorch's allocator sees that.
std::uint64_t caulk_simulated_gpu_nccl_failures();
// The largest block that cudaMalloc has given, on any GPU.
std::uint64_t caulk_simulated_gpu_largest_segment();
// The input, filter and output of the largest convolution that cuDNN has planned, in bytes.
std::uint64_t caulk_simulated_gpu_largest_convolution();
// Memory that a real GPU would have spent for this process, and that is left out or estimated. The
// text has one phrase on each line, and lasts until the thread asks again.
const char* caulk_simulated_gpu_uncounted();

// The size of the group that this thread's next ncclCommSplit makes, which real peers would settle.
void caulk_simulated_gpu_expect_split(int ranks);

// From now on, cuDNN's best plan for a graph needs a workspace of this size. Its fall-back needs
// none.
void caulk_simulated_gpu_set_cudnn_workspace(std::size_t size);

// No kernel runs, so a program says here what its kernels would touch.
void caulk_simulated_gpu_begin_block(int device, void* block, std::size_t size,
                                     CUstream_st* stream);
void caulk_simulated_gpu_use_block(int device, void* block, CUstream_st* stream);
void caulk_simulated_gpu_end_block(int device, void* block);

// `kind` is a caulk::Hazard.
std::uint64_t caulk_simulated_gpu_hazards_of(int device, int kind);
// Counts the hazards of all kinds, and prints the first one.
std::uint64_t caulk_simulated_gpu_hazards(int device);
// `name` is a driver function's, such as cuMemMap.
std::uint64_t caulk_simulated_gpu_calls(int device, const char* name);
void caulk_simulated_gpu_fail(int device, const char* name, std::uint64_t skip);
int caulk_simulated_gpu_can_access(int device, void* block, std::size_t size, int accessor);
}

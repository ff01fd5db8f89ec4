// What the double offers beyond CUDA, so that a test can see inside it.
#pragma once

#include <cstddef>
#include <cstdint>

struct CUstream_st;

extern "C" {

// No kernel runs, so a program says here what its kernels would touch.
void caulk_double_begin_block(int device, void* block, std::size_t size, CUstream_st* stream);
void caulk_double_use_block(int device, void* block, CUstream_st* stream);
void caulk_double_end_block(int device, void* block);

// Has libcaulk make those three calls for all of its blocks. It is in libblock_feed.so.
void caulk_feed_blocks_to_double();

// `kind` is a caulk::Hazard.
std::uint64_t caulk_double_hazards_of(int device, int kind);
// Of all kinds. It prints the first one.
std::uint64_t caulk_double_hazards(int device);
// `name` is a driver function's, such as cuMemMap.
std::uint64_t caulk_double_calls(int device, const char* name);
void caulk_double_fail(int device, const char* name, std::uint64_t skip);
int caulk_double_can_access(int device, void* block, std::size_t size, int accessor);
}

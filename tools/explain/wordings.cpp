#include "tools/explain/wordings.hpp"

#include <array>

namespace caulk::explain {
namespace {

constexpr TorchVersions kUpTo20{.newest_minor = 0, .includes_older = true};
constexpr TorchVersions kOnly21{.newest_minor = 1};

constexpr auto kWordings = std::to_array<Wording>({
    // Openings.
    {"(CUDA|HIP|XPU|NPU|MUSA|MLU) out of memory", Form::kAllocator},
    {"(MPS) backend out of memory", Form::kMetal},
    {"Allocation on device", Form::kAsync},
    {"allocate more than 1EB", Form::kExabyte},
    {"can NOT allocate memory block", Form::kBlockLimit},
    {"memory (?:allocation|mapping) failed with OOM", Form::kRetry},
    {"DefaultCPUAllocator: (?:can ?not|cant|not enough)", Form::kHost},
    {R"((CUDA|HIP) error: out of memory|error \(2\) : out of memory)"
     "|CU[A-Z]+_STATUS_ALLOC(?:ATION)?_FAILED"
     "|Cuda failure 2? out of memory|(?:cuda|hip)Error(?:MemoryAllocation|OutOfMemory)"
     "|CUDA_ERROR_OUT_OF_MEMORY|bad_alloc: out_of_memory|OutOfMemoryError:",
     Form::kBare},

    // Figures.
    {"(?:Tried to allocate|trying to (?:allocate|map)|Requested:) SIZE", Field::kRequested},
    {"SIZE total capacity;", Field::kTotal, kUpTo20},
    {"total capacty of SIZE", Field::kTotal, kOnly21},
    {"(?:total capacity of|Device limit:|B free of) SIZE", Field::kTotal},
    {R"(\d , total: (\d+)\))", Field::kTotal},
    {"SIZE (?:free;|is free|free of)", Field::kFree},
    {R"(according to CUDA\): SIZE)", Field::kFree},
    {R"(bytes \(free: (\d+),)", Field::kFree},
    {"SIZE (?:already allocated|is allocated)", Field::kAllocated},
    {"(?:Currently|MPS) allocated: SIZE", Field::kAllocated},
    {"SIZE reserved in total", Field::kReserved},
    {R"(SIZE (?:cached\)|is reserved by))", Field::kReservedUnallocated},
    {"this process has SIZE", Field::kProcessInUse},
    {"SIZE allocated in private pools", Field::kPrivatePools},
    {"SIZE allowed;", Field::kAllowed},
    {R"((?:max allowed:|memory fraction\):) SIZE)", Field::kAllowed},
    {R"([GNX]PU (\d{1,4}) (?:;|has))", Field::kDevice},
    {R"(device (\d{1,4}) (?:would|while))", Field::kDevice},
    {R"((?:Process \d+ has|other allocations:) SIZE)", OtherProcess{}},

    // The rest of Caulk's own error, which allocator/history/verdict.cpp writes.
    {"Caulk has reserved SIZE", Field::kReserved},
    {"Caulk has reserved", SignOfCaulk{}},
    {"Its limit is SIZE", Field::kAllowed},
    {"Its headroom is SIZE", Field::kHeadroom},
    {"Verdict: oversized_request", Verdict::kOversizedRequest},
    {"Verdict: limit", Verdict::kLimit},
    {"Verdict: fragmentation", Verdict::kFragmentation},
    {"Verdict: external", Verdict::kExternal},
    {"Verdict: unexplained", Verdict::kUnexplained},
    {"Verdict: the card is full", Verdict::kTooLarge},
    // As earlier releases have it.
    {"Verdict: too_large", Verdict::kTooLarge},
    {"is idle in graph or registered pools", Stranding::kInPools},
    {"cannot be recovered during a graph capture", Stranding::kDuringCapture},
});

}  // namespace

std::span<const Wording> wordings() { return kWordings; }

}  // namespace caulk::explain

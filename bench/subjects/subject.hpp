// Real allocators behind one interface. Each has a file, since their headers do not mix.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

struct CUstream_st;

namespace caulk::bench {

class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  // Returns the cached memory to the driver.
  virtual ~Subject() = default;

  // Null when out of memory.
  virtual void* allocate(std::size_t size, CUstream_st* stream) = 0;
  virtual void free(void* block, std::size_t size, CUstream_st* stream) = 0;
  // False for an allocator that has no such call.
  virtual bool record_stream(void* /*block*/, CUstream_st* /*stream*/) { return false; }
};

std::unique_ptr<Subject> real_caulk(std::string_view options);
// Only one of these two can exist at a time.
std::unique_ptr<Subject> real_pytorch(bool is_expandable);
// As `caulk.install()` leaves it, keeping all of PyTorch's statistics.
std::unique_ptr<Subject> real_caulk_in_pytorch();

struct CubBins {
  unsigned growth = 0;
  unsigned min_bin = 0;
  unsigned max_bin = 0;
  std::size_t max_cached = 0;
};
// Without bins, as its default constructor makes it.
std::unique_ptr<Subject> real_cub(std::optional<CubBins> bins);

// Over cudaMalloc. With an initial size, only the default stream works on the simulated GPU.
std::unique_ptr<Subject> real_rmm_pool(std::size_t initial, std::optional<std::size_t> maximum);

}  // namespace caulk::bench

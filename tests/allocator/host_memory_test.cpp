#include "allocator/base/host_memory.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "caulk/types.hpp"

namespace caulk::testing {
namespace {

class HostMemory : public ::testing::Test {
 protected:
  void SetUp() override { write("proc/meminfo", "MemFree: 1 kB\nMemAvailable: 67108864 kB\n"); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }
  void write_size(const std::string& name, std::size_t gibibytes) const {
    write(name, std::to_string(gibibytes * kGiB));
  }
  std::size_t spare(std::size_t pinned = 0) const { return spare_host_memory(pinned, root_); }
  bool has_memory(int node) const { return node_has_memory(node, root_); }

 private:
  const std::filesystem::path root_ = ::testing::TempDir() + "host-" + std::to_string(getpid());
};

TEST_F(HostMemory, LeavesSomeOfWhatLinuxCallsAvailable) {
  EXPECT_EQ(spare(/*pinned=*/kGiB), 63 * kGiB);
}

TEST_F(HostMemory, HeedsTheLimitOfAGroupAboveItsOwnButNotItsFileCache) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write_size("sys/fs/cgroup/job/memory.max", 16);
  write_size("sys/fs/cgroup/job/memory.current", 15);
  write("sys/fs/cgroup/job/memory.stat",
        "active_file 7\ninactive_file " + std::to_string(4 * kGiB));
  EXPECT_EQ(spare(), 4 * kGiB);
  EXPECT_EQ(spare(/*pinned=*/3 * kGiB), kGiB);
}

TEST_F(HostMemory, ANodeIsPassedOverOnlyIfItIsKnownToBeEmpty) {
  write("sys/devices/system/node/node0/meminfo",
        "Node 0 MemTotal: 1024 kB\nNode 0 MemFree: 0 kB\n");
  write("sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 0 kB\n");
  EXPECT_TRUE(has_memory(0));
  EXPECT_FALSE(has_memory(1));
  EXPECT_TRUE(has_memory(2));
}

// A container sees its own group at the top, under whatever path the host has for it.
TEST_F(HostMemory, HeedsAContainersLimitInTheOlderLayout) {
  write("proc/self/cgroup", "5:cpu:/docker/1f\n4:memory:/docker/1f\n");
  write_size("sys/fs/cgroup/memory/memory.limit_in_bytes", 8);
  write_size("sys/fs/cgroup/memory/memory.usage_in_bytes", 8);
  EXPECT_EQ(spare(), 0);
}

}  // namespace
}  // namespace caulk::testing

// Each check runs in a process of its own, with GPU 0's context current. It returns what it saw,
// and throws if that is wrong. python/caulk/check has their titles, order and deadlines.
#pragma once

#include <chrono>
#include <map>
#include <stdexcept>
#include <string>

namespace caulk::check {

struct Finding {
  std::string text;
  std::map<std::string, double> figures{};
};

// The check cannot run on this machine.
struct Skipped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// In mapping_checks.cpp: what Caulk needs of the driver, and its documentation does not promise.
Finding remap_beside_long_kernels(std::chrono::seconds duration);
Finding query_an_alias();
Finding overlap_kernels_across_aliases();
Finding query_during_capture();

// In allocator_checks.cpp: data in Caulk's blocks stays intact.
Finding find_a_planted_fault();
Finding start_with_pages();
Finding survive_pressure(const std::string& options);
Finding move_pages_behind_a_kernel();
Finding outlive_streams();
Finding defragment_a_full_card();
Finding leave_room_for_others();
Finding keep_a_graphs_memory();
Finding let_a_peer_follow_moves();

// In overflow_check.cpp.
Finding overflow_across_the_seam();

// In driver_measurements.cpp and latency.cpp.
Finding time_driver_calls();
Finding time_remapping();
Finding find_limits();
Finding time_allocators();

}  // namespace caulk::check

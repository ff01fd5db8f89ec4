add_library(caulk_replay STATIC
  least_capacity.cpp
  parallel.cpp
  player.cpp
  policies/bfc.cpp
  policies/caulk.cpp
  policies/cub.cpp
  policies/peer.cpp
  policies/pytorch.cpp
  policies/rmm_pool.cpp
  policy.cpp
  pytorch/blocks.cpp
  pytorch/memory.cpp
  pytorch/pytorch_adoption.cpp
  pytorch/pytorch_policy.cpp
  pytorch/settings.cpp
  rerecord.cpp
  shared_replays.cpp
  study.cpp
  verify.cpp)
target_link_libraries(caulk_replay PUBLIC caulk_trace absl::btree absl::node_hash_map Threads::Threads)

# A policy that someone adds is found here and compiled on its own, so it may use any names.
file(GLOB added_policies CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} policies/*.cpp)
get_target_property(listed caulk_replay SOURCES)
list(REMOVE_ITEM added_policies ${listed})
target_sources(caulk_replay PRIVATE ${added_policies})
set_source_files_properties(${added_policies} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
caulk_optimise_for_build_time(caulk_replay 2)

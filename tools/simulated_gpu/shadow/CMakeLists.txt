add_executable(caulk_shadow
  confinement.cpp
  copies.cpp
  edits.cpp
  file_calls.cpp
  listings.cpp
  lookup.cpp
  main.cpp
  programs.cpp
  sparse_writes.cpp
  supervisor.cpp
  system_calls.cpp
  thread.cpp
  tree.cpp)
target_link_libraries(caulk_shadow PRIVATE caulk_flags PkgConfig::libseccomp
  absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::strings)
target_compile_options(caulk_shadow PRIVATE $<$<CONFIG:Release>:-O2>)
set_target_properties(caulk_shadow PROPERTIES OUTPUT_NAME caulk-shadow)

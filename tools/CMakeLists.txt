add_library(caulk_trace STATIC
  trace/load.cpp
  trace/pickle.cpp
  trace/snapshot.cpp
  trace/snapshot_history.cpp
  trace/snapshot_rewind.cpp
  trace/snapshot_settings.cpp
  trace/text_trace.cpp)
target_link_libraries(caulk_trace
  PUBLIC caulk caulk_flags fmt::fmt absl::flat_hash_map absl::flat_hash_set absl::strings
  PRIVATE ZLIB::ZLIB)

add_library(caulk_replay STATIC
  replay/caulk_policy.cpp
  replay/least_capacity.cpp
  replay/player.cpp
  replay/policy.cpp
  replay/pytorch/blocks.cpp
  replay/pytorch/memory.cpp
  replay/pytorch/pytorch_adoption.cpp
  replay/pytorch/pytorch_policy.cpp
  replay/pytorch/settings.cpp
  replay/study.cpp
  replay/verify.cpp)
target_link_libraries(caulk_replay PUBLIC caulk_trace Threads::Threads)

add_library(caulk_report STATIC report/study_json.cpp report/study_text.cpp report/table.cpp)
target_link_libraries(caulk_report PUBLIC caulk_replay PRIVATE nlohmann_json::nlohmann_json)

add_executable(caulk_cli cli/compare.cpp cli/main.cpp cli/replay.cpp cli/run.cpp cli/study_command.cpp)
target_link_libraries(caulk_cli PRIVATE caulk_report CLI11::CLI11)
target_compile_definitions(caulk_cli PRIVATE CAULK_VERSION="${PROJECT_VERSION}")
set_target_properties(caulk_cli PROPERTIES OUTPUT_NAME caulk)

# `caulk run` looks for the Python package beside bin/, where a wheel has it.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/caulk/boot ${PROJECT_BINARY_DIR}/boot SYMBOLIC)

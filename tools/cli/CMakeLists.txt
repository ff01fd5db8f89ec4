add_executable(caulk_cli
  compare.cpp
  convert.cpp
  diagnose.cpp
  explain.cpp
  generate.cpp
  inputs.cpp
  main.cpp
  options.cpp
  progress.cpp
  python_commands.cpp
  replay.cpp
  report.cpp
  study_command.cpp
  ${PROJECT_SOURCE_DIR}/allocator/base/host_memory.cpp)
target_link_libraries(caulk_cli PRIVATE caulk_generate caulk_report CLI11::CLI11)
add_dependencies(caulk_cli caulk_boot)
target_compile_definitions(caulk_cli PRIVATE CAULK_VERSION="${PROJECT_VERSION}")
set_target_properties(caulk_cli PROPERTIES OUTPUT_NAME caulk)
caulk_optimise_for_build_time(caulk_cli 1)

# By this the command finds the Python package, whose boot/ is beside bin/ in a wheel.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/caulk/boot ${PROJECT_BINARY_DIR}/boot SYMBOLIC)

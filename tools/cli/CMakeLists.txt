add_executable(caulk_cli
  check.cpp
  compare.cpp
  convert.cpp
  diagnose.cpp
  explain.cpp
  fit.cpp
  generate.cpp
  inputs.cpp
  main.cpp
  options.cpp
  package.cpp
  progress.cpp
  replay.cpp
  report.cpp
  run.cpp
  simulation.cpp
  study_command.cpp)
target_link_libraries(caulk_cli PRIVATE caulk_generate caulk_report CLI11::CLI11
  nlohmann_json::nlohmann_json)
add_dependencies(caulk_cli caulk_boot)
target_compile_definitions(caulk_cli PRIVATE CAULK_VERSION="${PROJECT_VERSION}")
set_target_properties(caulk_cli PROPERTIES OUTPUT_NAME caulk)
caulk_optimise_for_build_time(caulk_cli 1)

# `caulk run` and `caulk check` look for the Python package beside bin/, where a wheel has it.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/caulk/boot ${PROJECT_BINARY_DIR}/boot SYMBOLIC)

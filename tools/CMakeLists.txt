add_subdirectory(boot)
add_subdirectory(simulated_gpu/shadow)
add_subdirectory(trace)

add_library(caulk_generate STATIC generate/mixed.cpp generate/stress.cpp generate/workloads.cpp)
target_link_libraries(caulk_generate PUBLIC caulk_trace)

add_library(caulk_replay STATIC
  replay/least_capacity.cpp
  replay/player.cpp
  replay/policies/bfc.cpp
  replay/policies/caulk.cpp
  replay/policies/cub.cpp
  replay/policies/peer.cpp
  replay/policies/pytorch.cpp
  replay/policies/rmm_pool.cpp
  replay/policy.cpp
  replay/pytorch/blocks.cpp
  replay/pytorch/memory.cpp
  replay/pytorch/pytorch_adoption.cpp
  replay/pytorch/pytorch_policy.cpp
  replay/pytorch/settings.cpp
  replay/rerecord.cpp
  replay/study.cpp
  replay/verify.cpp)
target_link_libraries(caulk_replay PUBLIC caulk_trace absl::btree Threads::Threads)

# A policy that someone adds is found here and compiled on its own, so it may use any names.
file(GLOB added_policies CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} replay/policies/*.cpp)
get_target_property(listed caulk_replay SOURCES)
list(REMOVE_ITEM added_policies ${listed})
target_sources(caulk_replay PRIVATE ${added_policies})
set_source_files_properties(${added_policies} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(caulk_diagnose STATIC
  diagnose/advice/advisers.cpp
  diagnose/advice/for_holders.cpp
  diagnose/advice/to_shrink.cpp
  diagnose/baseline.cpp
  diagnose/evidence/failure.cpp
  diagnose/evidence/frames.cpp
  diagnose/evidence/growth.cpp
  diagnose/evidence/holdings.cpp
  diagnose/evidence/landmarks.cpp
  diagnose/evidence/lifetimes.cpp
  diagnose/evidence/names.cpp
  diagnose/evidence/need.cpp
  diagnose/evidence/occupancy.cpp
  diagnose/evidence/places.cpp
  diagnose/evidence/projection.cpp
  diagnose/evidence/refusals.cpp
  diagnose/evidence/run.cpp
  diagnose/evidence/sites.cpp
  diagnose/evidence/steps.cpp
  diagnose/evidence/succession.cpp
  diagnose/evidence/training.cpp
  diagnose/evidence/trials.cpp
  diagnose/examination.cpp
  diagnose/findings/doubt.cpp
  diagnose/findings/faults.cpp
  diagnose/findings/finding.cpp
  diagnose/findings/fragmentation.cpp
  diagnose/findings/leak.cpp
  diagnose/findings/moment.cpp
  diagnose/findings/pile.cpp
  diagnose/findings/retained.cpp
  diagnose/findings/spike.cpp
  diagnose/findings/stray_rank.cpp
  diagnose/findings/unneeded.cpp
  diagnose/job.cpp
  diagnose/platform.cpp
  diagnose/ranking.cpp)
target_link_libraries(caulk_diagnose PUBLIC caulk_replay)

add_subdirectory(explain)

add_library(caulk_report STATIC
  report/diagnosis/failures.cpp
  report/diagnosis/faults.cpp
  report/diagnosis/holder_advice.cpp
  report/diagnosis/json.cpp
  report/diagnosis/notes.cpp
  report/diagnosis/phrases.cpp
  report/diagnosis/size_advice.cpp
  report/diagnosis/text.cpp
  report/diagnosis/words.cpp
  report/instructions.cpp
  report/prose.cpp
  report/study_json.cpp
  report/study_text.cpp
  report/table.cpp)
target_link_libraries(caulk_report PUBLIC caulk_explain PRIVATE nlohmann_json::nlohmann_json)
add_subdirectory(report/explanation)
add_subdirectory(report/page)

add_executable(caulk_cli
  cli/check.cpp
  cli/compare.cpp
  cli/convert.cpp
  cli/diagnose.cpp
  cli/explain.cpp
  cli/fit.cpp
  cli/generate.cpp
  cli/inputs.cpp
  cli/main.cpp
  cli/options.cpp
  cli/package.cpp
  cli/progress.cpp
  cli/replay.cpp
  cli/report.cpp
  cli/run.cpp
  cli/simulation.cpp
  cli/study_command.cpp)
target_link_libraries(caulk_cli PRIVATE caulk_generate caulk_report CLI11::CLI11
  nlohmann_json::nlohmann_json)
add_dependencies(caulk_cli caulk_boot)
target_compile_definitions(caulk_cli PRIVATE CAULK_VERSION="${PROJECT_VERSION}")
set_target_properties(caulk_cli PROPERTIES OUTPUT_NAME caulk)

# The part of `caulk check` that talks to the driver. Each check is one run of it.
file(READ check/kernels.ptx kernels_ptx)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check/kernels.ptx)
configure_file(check/kernels_ptx.hpp.in generated/kernels_ptx.hpp @ONLY)
add_executable(caulk_check
  ../allocator/device/cuda/cuda_driver.cpp
  check/allocator_checks.cpp
  check/driver_measurements.cpp
  check/kernels.cpp
  check/latency.cpp
  check/main.cpp
  check/mapping_checks.cpp check/overflow_check.cpp
  check/rig.cpp)
target_include_directories(caulk_check SYSTEM PRIVATE
  ${CAULK_CUDA_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(caulk_check PRIVATE
  caulk caulk_flags absl::strings fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
set_target_properties(caulk_check PROPERTIES OUTPUT_NAME caulk-check)

# Reading takes most of a command's time. A higher level for these would only lengthen a first build.
foreach(target caulk_replay caulk_diagnose caulk_explain)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
endforeach()
# These run once for each command and not for each event, so optimising them only costs time.
foreach(target caulk_check caulk_cli caulk_generate caulk_report)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

# `caulk run` and `caulk check` look for the Python package beside bin/, where a wheel has it.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/caulk/boot ${PROJECT_BINARY_DIR}/boot SYMBOLIC)

# The part of `caulk check` that talks to the driver. Each check is one run of it.
file(READ kernels.ptx kernels_ptx)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.ptx)
configure_file(kernels_ptx.hpp.in generated/kernels_ptx.hpp @ONLY)
add_executable(caulk_check
  ${PROJECT_SOURCE_DIR}/allocator/device/cuda/cuda_driver.cpp
  allocator_checks.cpp
  driver_measurements.cpp
  kernels.cpp
  latency.cpp
  main.cpp
  mapping_checks.cpp
  overflow_check.cpp
  rig.cpp)
target_include_directories(caulk_check SYSTEM PRIVATE
  ${CAULK_CUDA_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(caulk_check PRIVATE
  caulk caulk_flags absl::strings fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
set_target_properties(caulk_check PROPERTIES OUTPUT_NAME caulk-check)
caulk_optimise_for_build_time(caulk_check 1)

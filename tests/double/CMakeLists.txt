# Stands in for both the driver and the runtime. Load it ahead of the real runtime, by LD_PRELOAD
# or by linking it first. It has a directory of its own, so that nothing finds it by accident.
caulk_objects(cuda_double_objects
  driver.cpp
  driver_programs.cpp
  hooks.cpp
  machine.cpp
  properties.cpp
  runtime_device.cpp
  runtime_memory.cpp
  runtime_streams.cpp
  stubs.c)
target_include_directories(cuda_double_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

add_library(cuda_double SHARED)
target_link_libraries(cuda_double PRIVATE cuda_double_objects caulk_base caulk_sim ${CMAKE_DL_LIBS})
target_link_options(cuda_double PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-Bsymbolic-functions,--as-needed)
set_target_properties(cuda_double PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/double)

add_library(block_feed SHARED block_feed.cpp)
target_link_libraries(block_feed PRIVATE caulk_flags cuda_double caulk)

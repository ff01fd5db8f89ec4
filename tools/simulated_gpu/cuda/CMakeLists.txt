# Stands in for the driver, the runtime and NVIDIA's libraries. Load it ahead of the real ones, by
# LD_PRELOAD or by linking it first. It has a directory of its own, so that nothing finds it by
# accident.
caulk_objects(simulated_gpu_objects
  autograd_exit.cpp
  card.cpp
  gaps.cpp
  hooks.cpp
  machine.cpp
  managed_memory.cpp
  refusals.cpp
  unsimulated.cpp
  driver/allocation.cpp
  driver/export_table.cpp
  driver/kernels.cpp
  driver/managed.cpp
  driver/programs.cpp
  libraries/cublas.cpp
  libraries/cudnn_graph.cpp
  libraries/cudnn_layers.cpp
  libraries/cudnn_rnn.cpp
  libraries/cufft.cpp
  libraries/cupti.cpp
  libraries/curand.cpp
  libraries/cusolver.cpp
  libraries/cusparse.cpp
  libraries/nccl.cpp
  libraries/nccl_buffers.cpp
  libraries/nvml.cpp
  runtime/device.cpp
  runtime/entry_points.cpp
  runtime/memory.cpp
  runtime/properties.cpp
  runtime/streams.cpp
  stubs.c)
target_include_directories(simulated_gpu_objects SYSTEM PRIVATE ${CAULK_CUDA_INCLUDE_DIR}
  ${CMAKE_CURRENT_BINARY_DIR})

# The functions of the driver and the runtime, for unsimulated.cpp. A name with a version counts only
# where the header makes it the default, since that is the one that `find_driver_function` prefers.
file(READ ${CAULK_CUDA_INCLUDE_DIR}/cuda.h driver_header)
file(READ ${CAULK_CUDA_INCLUDE_DIR}/cuda_runtime_api.h runtime_header)
string(REGEX MATCHALL "(CUresult CUDAAPI|cudaError_t CUDARTAPI)[ \n]+cu[A-Za-z0-9]+ *\\("
  declared "${driver_header}${runtime_header}")
string(REGEX MATCHALL "#define cu[A-Za-z0-9]+ +[A-Z_(]*cu[A-Za-z0-9]+_v[0-9]" renamed "${driver_header}")
set(cuda_functions ${declared} ${renamed})
list(TRANSFORM cuda_functions REPLACE "^.*[ \n(](cu[A-Za-z0-9_]+)[ (]*$" "CUDA_FUNCTION(\\1)")
list(REMOVE_DUPLICATES cuda_functions)
list(JOIN cuda_functions "\n" cuda_functions)
file(CONFIGURE OUTPUT cuda_functions.inc CONTENT "${cuda_functions}\n")
set_source_files_properties(unsimulated.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(simulated_gpu SHARED)
target_link_libraries(simulated_gpu PRIVATE simulated_gpu_objects caulk_base caulk_sim ${CMAKE_DL_LIBS})
target_link_options(simulated_gpu PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-Bsymbolic-functions,--as-needed)
set_target_properties(simulated_gpu PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated_gpu
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# Stands in for the driver, the runtime and NVIDIA's libraries. Load it ahead of the real ones, by
# LD_PRELOAD or by linking it first. It has a directory of its own, so that nothing finds it by
# accident.
caulk_objects(simulated_gpu_objects
  autograd_exit.cpp
  card.cpp
  gaps.cpp
  hooks.cpp
  machine.cpp
  refusals.cpp
  driver/allocation.cpp
  driver/kernels.cpp
  driver/managed.cpp
  driver/programs.cpp
  libraries/cublas.cpp
  libraries/cudnn_graph.cpp
  libraries/cudnn_layers.cpp
  libraries/cudnn_rnn.cpp
  libraries/cufft.cpp
  libraries/cupti.cpp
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
target_include_directories(simulated_gpu_objects SYSTEM PRIVATE ${CAULK_CUDA_INCLUDE_DIR})

add_library(simulated_gpu SHARED)
target_link_libraries(simulated_gpu PRIVATE simulated_gpu_objects caulk_base caulk_sim ${CMAKE_DL_LIBS})
target_link_options(simulated_gpu PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-Bsymbolic-functions,--as-needed)
set_target_properties(simulated_gpu PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated_gpu
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

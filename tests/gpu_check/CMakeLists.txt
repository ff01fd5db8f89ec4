add_executable(gpu_check
  allocator_checks.cpp driver_measurements.cpp kernels.cu latency.cpp main.cpp rig.cpp)
target_include_directories(gpu_check SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gpu_check PRIVATE
  caulk caulk_flags absl::cleanup fmt::fmt CUDA::cudart ${CMAKE_DL_LIBS})
# The shared runtime, so that the double can take its place.
set_target_properties(gpu_check PROPERTIES
  OUTPUT_NAME gpu-check CUDA_RUNTIME_LIBRARY Shared CUDA_STANDARD 17
  CUDA_ARCHITECTURES "75-real;80-real;90")

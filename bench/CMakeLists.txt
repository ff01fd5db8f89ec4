add_executable(replay_speed replay_speed.cpp)
target_link_libraries(replay_speed PRIVATE caulk_replay)
add_executable(miss_speed miss_speed.cpp)
target_link_libraries(miss_speed PRIVATE caulk_replay)

if(NOT CAULK_RMM_DIR OR NOT CAULK_TORCH_DIR)
  return()
endif()
find_package(benchmark REQUIRED)
add_subdirectory(subjects)

add_executable(latency latency.cpp locks.cpp script.cpp subjects/caulk.cpp subjects/pytorch.cpp)
target_include_directories(latency SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
# Searched last, because PyTorch ships its own copy of fmt.
target_compile_options(latency PRIVATE -idirafter${CAULK_TORCH_DIR}/include)
# The simulated GPU comes first, so that PyTorch's calls reach it and not the real runtime.
target_link_options(latency PRIVATE LINKER:--no-as-needed,--allow-shlib-undefined)
target_link_libraries(latency PRIVATE simulated_gpu caulk_base caulk_replay real_cub real_rmm benchmark::benchmark
  ${CAULK_TORCH_DIR}/lib/libtorch_cuda.so ${CAULK_TORCH_DIR}/lib/libc10_cuda.so
  ${CAULK_TORCH_DIR}/lib/libc10.so)

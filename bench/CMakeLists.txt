add_executable(replay_speed replay_speed.cpp)
target_link_libraries(replay_speed PRIVATE caulk_replay)

if(NOT CAULK_RMM_DIR OR NOT CAULK_TORCH_DIR)
  return()
endif()
find_package(benchmark REQUIRED)

# Headers and libraries from RMM's wheel, whose own libcu++ must come before the toolkit's.
add_library(rmm_wheel INTERFACE)
target_include_directories(rmm_wheel SYSTEM INTERFACE
  ${CAULK_RMM_DIR}/librmm/include/rapids ${CAULK_RMM_DIR}/librmm/include
  ${CAULK_RMM_DIR}/rapids_logger/include ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(rmm_wheel INTERFACE
  ${CAULK_RMM_DIR}/librmm/lib64/librmm.so ${CAULK_RMM_DIR}/rapids_logger/lib64/librapids_logger.so
  ${CMAKE_DL_LIBS})
target_link_options(rmm_wheel INTERFACE LINKER:--no-as-needed)

add_library(toolkit_headers INTERFACE)
target_include_directories(toolkit_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
  target_include_directories(toolkit_headers SYSTEM INTERFACE ${folder}/cccl)
endforeach()

add_library(real_cub OBJECT subjects/cub.cpp)
target_link_libraries(real_cub PRIVATE caulk_flags toolkit_headers)
add_library(real_rmm OBJECT subjects/rmm.cpp)
target_link_libraries(real_rmm PRIVATE caulk_flags rmm_wheel)

add_executable(latency latency.cpp script.cpp subjects/caulk.cpp subjects/pytorch.cpp)
target_include_directories(latency SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
# Searched last, because PyTorch ships its own copy of fmt.
target_compile_options(latency PRIVATE -idirafter${CAULK_TORCH_DIR}/include)
# The double comes first, so that PyTorch's calls reach it and not the real runtime.
target_link_options(latency PRIVATE LINKER:--no-as-needed)
target_link_libraries(latency PRIVATE cuda_double caulk_replay real_cub real_rmm benchmark::benchmark
  ${CAULK_TORCH_DIR}/lib/libc10_cuda.so ${CAULK_TORCH_DIR}/lib/libc10.so)

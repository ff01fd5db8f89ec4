# The real CUB and RMM, for the benchmark and for the tests of their models.

# Headers and libraries from RMM's wheel, whose own libcu++ must come before the toolkit's.
add_library(rmm_wheel INTERFACE)
target_include_directories(rmm_wheel SYSTEM INTERFACE
  ${CAULK_RMM_DIR}/librmm/include/rapids ${CAULK_RMM_DIR}/librmm/include
  ${CAULK_RMM_DIR}/rapids_logger/include ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(rmm_wheel INTERFACE
  ${CAULK_RMM_DIR}/librmm/lib64/librmm.so ${CAULK_RMM_DIR}/rapids_logger/lib64/librapids_logger.so
  ${CMAKE_DL_LIBS})
target_compile_options(rmm_wheel INTERFACE -include${CMAKE_CURRENT_SOURCE_DIR}/rmm_for_clang14.hpp)
target_link_options(rmm_wheel INTERFACE LINKER:--no-as-needed)

add_library(toolkit_headers INTERFACE)
target_include_directories(toolkit_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
  target_include_directories(toolkit_headers SYSTEM INTERFACE ${folder}/cccl)
endforeach()

add_library(real_cub OBJECT cub.cpp)
target_link_libraries(real_cub PRIVATE caulk_flags toolkit_headers)
add_library(real_rmm OBJECT rmm.cpp)
target_link_libraries(real_rmm PRIVATE caulk_flags rmm_wheel)

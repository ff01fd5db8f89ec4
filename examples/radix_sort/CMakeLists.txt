# cmake -S examples/radix_sort -B /tmp/radix_sort -DCMAKE_PREFIX_PATH=<where Caulk is installed>
cmake_minimum_required(VERSION 3.22)
project(RadixSort LANGUAGES CXX CUDA)

find_package(Caulk REQUIRED)
find_package(CUDAToolkit REQUIRED)

add_executable(radix_sort main.cpp sort_keys.cu)
target_link_libraries(radix_sort PRIVATE Caulk::caulk CUDA::cudart)
set_target_properties(radix_sort PROPERTIES CUDA_RUNTIME_LIBRARY Shared CUDA_STANDARD 17)

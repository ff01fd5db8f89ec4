add_library(caulk_generate STATIC mixed.cpp stress.cpp workloads.cpp)
target_link_libraries(caulk_generate PUBLIC caulk_trace)
caulk_optimise_for_build_time(caulk_generate 1)

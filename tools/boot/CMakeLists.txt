# It enters programs that were built for any C library, as in a container. So it names no version of
# any symbol, and needs nothing of C++'s own library. Old glibc has dlsym in libdl.
add_library(caulk_boot MODULE boot.cpp environment.cpp python.cpp)
target_link_libraries(caulk_boot PRIVATE caulk_flags -l:libdl.so.2)
target_compile_options(caulk_boot PRIVATE
  -fno-exceptions -fno-sanitize=all -fno-threadsafe-statics -U_GLIBCXX_ASSERTIONS)
target_link_options(caulk_boot PRIVATE -fno-sanitize=all -nostdlib LINKER:--no-as-needed,-Bsymbolic-functions)
set_target_properties(caulk_boot PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

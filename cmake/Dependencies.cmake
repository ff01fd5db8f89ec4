# What the library and the command need. pip runs this too, so a missing one must say what to install.
function(caulk_missing what)
  file(STRINGS ${PROJECT_SOURCE_DIR}/apt-packages.txt packages)
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Caulk needs ${what}. On Debian, run:\n  apt install ${packages}")
endfunction()

set(needed absl)
if(CAULK_BUILD_TOOLS)
  list(APPEND needed CLI11 fmt nlohmann_json PkgConfig ZLIB)
endif()
foreach(package IN LISTS needed)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    caulk_missing(${package})
  endif()
endforeach()
if(CAULK_BUILD_TOOLS)
  foreach(package re2 libseccomp libzstd)
    pkg_check_modules(${package} QUIET IMPORTED_TARGET ${package})
    if(NOT ${package}_FOUND)
      caulk_missing(${package})
    endif()
  endforeach()
  # RE2 names the standard that it was built with.
  set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS)
endif()

# Only the driver's headers, of CUDA 12 or later. A wheel's build gets them from NVIDIA's own wheel.
find_path(CAULK_CUDA_INCLUDE_DIR cudaTypedefs.h REQUIRED
  HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME
  PATHS /usr/local/cuda
  PATH_SUFFIXES include nvidia/cu13/include)

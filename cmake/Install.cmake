# Installs the library, its headers, the command, and what find_package(Caulk) needs.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Caulk)
install(TARGETS caulk EXPORT Caulk LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/caulk DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(EXPORT Caulk NAMESPACE Caulk:: FILE CaulkConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(CaulkConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/CaulkConfigVersion.cmake DESTINATION ${package_dir})

if(CAULK_BUILD_TOOLS)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(caulk_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS caulk_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
endif()

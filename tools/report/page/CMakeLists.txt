foreach(kind html css js)
  file(READ page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.${kind})
endforeach()
configure_file(report_page.hpp.in generated/report_page.hpp @ONLY)
target_sources(caulk_report PRIVATE
  chart.cpp
  diagnosis_html.cpp)
target_include_directories(caulk_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

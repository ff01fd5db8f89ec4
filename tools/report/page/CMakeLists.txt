# The page has one script, which is these in this order.
set(scripts
  dom numbers unpack timeline axes viewport holders chart tooltip chart_input memory_map verdict
  explorer main)
list(TRANSFORM scripts REPLACE ".+" "script/\\0.js")
set(page_js "\"use strict\";\n")
foreach(script ${scripts})
  file(READ ${script} text)
  string(APPEND page_js "${text}")
endforeach()
file(READ page.html page_html)
file(READ page.css page_css)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css ${scripts})
configure_file(report_page.hpp.in generated/report_page.hpp @ONLY)

target_sources(caulk_report PRIVATE
  chart.cpp
  chart_holders.cpp
  diagnosis_html.cpp
  packed_map.cpp
  packed_timeline.cpp
  page_text.cpp
  reserved_memory.cpp)
target_include_directories(caulk_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

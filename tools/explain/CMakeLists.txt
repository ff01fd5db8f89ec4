add_library(caulk_explain STATIC
  explain_log.cpp
  explain_message.cpp
  explain_table.cpp
  hints.cpp
  paste.cpp
  scanner.cpp)
target_link_libraries(caulk_explain PUBLIC caulk_diagnose)

add_library(caulk_explain STATIC
  explain.cpp
  figures.cpp
  message_finding.cpp
  message_verdict.cpp
  odd_ranks.cpp
  paste.cpp
  phases.cpp
  scanner.cpp
  table_finding.cpp
  wordings.cpp)
target_link_libraries(caulk_explain PUBLIC caulk_diagnose)

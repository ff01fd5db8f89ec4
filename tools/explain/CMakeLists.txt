add_library(caulk_explain STATIC
  digest.cpp
  explain.cpp
  figures.cpp
  labels.cpp
  message_finding.cpp
  message_verdict.cpp
  notices.cpp
  odd_ranks.cpp
  paste.cpp
  phases.cpp
  scanner.cpp
  skimmer.cpp
  speakers.cpp
  squeeze.cpp
  surroundings.cpp
  table_finding.cpp
  tables.cpp
  tensor_size.cpp
  tokens.cpp
  wordings.cpp)
target_link_libraries(caulk_explain PUBLIC caulk_diagnose)
caulk_optimise_for_build_time(caulk_explain 2)

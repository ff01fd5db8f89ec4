add_library(caulk_report STATIC
  diagnosis/failures.cpp
  diagnosis/faults.cpp
  diagnosis/holder_advice.cpp
  diagnosis/json.cpp
  diagnosis/notes.cpp
  diagnosis/phrases.cpp
  diagnosis/size_advice.cpp
  diagnosis/text.cpp
  diagnosis/words.cpp
  instructions.cpp
  prose.cpp
  study_json.cpp
  study_text.cpp
  table.cpp)
target_link_libraries(caulk_report PUBLIC caulk_explain PRIVATE nlohmann_json::nlohmann_json)
add_subdirectory(explanation)
add_subdirectory(page)
caulk_optimise_for_build_time(caulk_report 1)

target_sources(caulk_report PRIVATE
  explanation_json.cpp
  explanation_text.cpp)

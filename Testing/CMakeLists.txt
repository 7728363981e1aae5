foreach(module DLNMS SurvivalRisk AppraiseAI)
  slicer_add_python_unittest(SCRIPT ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/${module}.py)
endforeach()

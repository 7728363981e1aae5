cmake_minimum_required(VERSION 3.16.3...3.19.7 FATAL_ERROR)

project(LungRisk)

set(EXTENSION_HOMEPAGE "https://github.com/LungRisk/SlicerLungRisk")
set(EXTENSION_CONTRIBUTORS "The LungRisk contributors")
set(EXTENSION_DESCRIPTION "Lung cancer research tools: measure a tumour on PET/CT and score occult nodal metastasis (DLNMS), predict survival (SurvivalRisk), and appraise clinical AI studies (AppraiseAI).")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/LungRisk/SlicerLungRisk/main/Resources/LungRisk.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/LungRisk/SlicerLungRisk/main/Resources/Screenshots/DLNMS.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Slicer installs only the files that it is given, so give it all of the calling folder.
function(lungrisk_scripted_files name)
  file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *)
  list(FILTER files EXCLUDE REGEX "__pycache__|\\.egg-info|CMakeLists\\.txt")
  set(scripts ${files})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER files EXCLUDE REGEX "\\.py$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${files} ${ARGN})
endfunction()

add_subdirectory(src)
add_subdirectory(DLNMS)
add_subdirectory(SurvivalRisk)
add_subdirectory(AppraiseAI)
if(BUILD_TESTING)
  add_subdirectory(Testing)
endif()

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

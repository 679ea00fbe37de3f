# Stands in for ESP-IDF's build system, with the commands that its manual gives a component.
cmake_minimum_required(VERSION 3.20)
project(idf C)

macro(idf_component_register)
  cmake_parse_arguments(idf "" "" INCLUDE_DIRS ${ARGN})
  set(COMPONENT_LIB __idf_qmote)
  add_library(${COMPONENT_LIB} INTERFACE)
  target_include_directories(${COMPONENT_LIB} INTERFACE "${CMAKE_CURRENT_LIST_DIR}/${idf_INCLUDE_DIRS}")
endmacro()
function(add_prebuilt_library name file)
  add_library(${name} STATIC IMPORTED GLOBAL)
  set_property(TARGET ${name} PROPERTY IMPORTED_LOCATION "${file}")
endfunction()

include("${COMPONENT}/project_include.cmake")
add_subdirectory("${COMPONENT}" component)

add_executable(firmware "${EXAMPLE}/main.c" board.c)
target_include_directories(firmware PRIVATE "${EXAMPLE}")
target_link_libraries(firmware __idf_qmote)

# What an application writes.
qmote_add_model(firmware "${MODELS}/digits.onnx")

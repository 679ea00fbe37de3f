idf_component_register(INCLUDE_DIRS include)

add_prebuilt_library(qmote_prebuilt "${CMAKE_CURRENT_LIST_DIR}/@STATIC@")
target_link_libraries(${COMPONENT_LIB} INTERFACE qmote_prebuilt)

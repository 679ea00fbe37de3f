# Defines qmote::qmote, the static library; where there is one, qmote::shared; and qmote_add_model.

include("${CMAKE_CURRENT_LIST_DIR}/qmoteAddModel.cmake")
if(TARGET qmote::qmote)
  return()
endif()
get_filename_component(_qmote_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(qmote::qmote STATIC IMPORTED GLOBAL)
set_target_properties(qmote::qmote PROPERTIES
  IMPORTED_LOCATION "${_qmote_prefix}/@STATIC@"
  INTERFACE_LINK_LIBRARIES "@THREADS@"
  INTERFACE_INCLUDE_DIRECTORIES "${_qmote_prefix}/include")

if(NOT "@SHARED@" STREQUAL "")
  add_library(qmote::shared SHARED IMPORTED GLOBAL)
  set_target_properties(qmote::shared PROPERTIES
    IMPORTED_LOCATION "${_qmote_prefix}/@SHARED@"
    INTERFACE_INCLUDE_DIRECTORIES "${_qmote_prefix}/include"
    INTERFACE_COMPILE_DEFINITIONS QMOTE_SHARED)
  if(WIN32)
    set_target_properties(qmote::shared PROPERTIES IMPORTED_IMPLIB "${_qmote_prefix}/lib/qmote.lib")
  endif()
endif()
unset(_qmote_prefix)

# qmote_add_model(<target> <model> [NAME <name>] [OPTIONS <option>...] [DEPENDS <file>...])
#
# Packs an ONNX or TFLite model for this library's kernels when <target> is built, and compiles it
# into <target>, whose sources can then include "<name>.h". The name is that of the model's file by
# default. OPTIONS go to `qmote pack`, which runs in the current source folder. It packs again when
# the model, its --samples, one of DEPENDS or the `qmote` command changes.
#
# Set QMOTE to the command's path if it is not on the PATH.
function(qmote_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAME "OPTIONS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "qmote_add_model: put OPTIONS before ${arg_UNPARSED_ARGUMENTS}")
  endif()
  find_program(QMOTE qmote NO_CMAKE_FIND_ROOT_PATH)
  if(NOT QMOTE)
    message(FATAL_ERROR "qmote_add_model needs the qmote command; put it on the PATH, or set QMOTE")
  endif()

  get_filename_component(model "${model}" ABSOLUTE)
  if(NOT DEFINED arg_NAME)
    get_filename_component(arg_NAME "${model}" NAME_WLE)
  endif()
  # As `qmote pack` makes C names.
  string(REGEX MATCHALL "[A-Za-z0-9]+" words "${arg_NAME}")
  list(JOIN words _ upper)
  string(TOUPPER "${upper}" upper)
  if(NOT upper MATCHES "^[A-Z]" OR upper STREQUAL "QMOTE")
    message(FATAL_ERROR "qmote_add_model: C names cannot start with '${arg_NAME}'; give a NAME")
  endif()

  if(NOT "${arg_OPTIONS}" MATCHES "(^|;)--target[;=]" AND NOT model MATCHES "\\.qmote$")
    list(APPEND arg_OPTIONS --target @PACK_TARGET@)
  endif()
  if("${arg_OPTIONS}" MATCHES "(^|;)--samples[;=]([^;]+)")
    list(APPEND arg_DEPENDS "${CMAKE_MATCH_2}")
  endif()
  set(inputs "${model}" "${QMOTE}")
  foreach(input IN LISTS arg_DEPENDS)
    get_filename_component(input "${input}" ABSOLUTE)
    if(IS_DIRECTORY "${input}")
      file(GLOB_RECURSE input CONFIGURE_DEPENDS "${input}/*")
    endif()
    list(APPEND inputs ${input})
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/qmote/${target}")
  set(header "${folder}/${arg_NAME}.h")
  # It names the options, so that a change in them packs again with every generator.
  file(GENERATE OUTPUT "${folder}/${arg_NAME}.options" CONTENT "${arg_OPTIONS}")
  add_custom_command(OUTPUT "${header}" VERBATIM
    COMMAND "${QMOTE}" pack "${model}" ${arg_OPTIONS} --emit c -o "${header}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    DEPENDS ${inputs} "${folder}/${arg_NAME}.options")
  # A target of its own, since <target> may be from another folder, as Zephyr's `app` is.
  add_custom_target(qmote_${target}_${upper} DEPENDS "${header}")
  add_dependencies(${target} qmote_${target}_${upper})

  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  set(source "${folder}/${arg_NAME}.cpp")
  if(";${languages};" MATCHES ";C;")
    set(source "${folder}/${arg_NAME}.c")
  endif()
  # It exists before the build, since a generated source is known only in its own folder.
  file(WRITE "${source}.in"
    "#undef ${upper}_IS_LINKED\n#define ${upper}_IMPLEMENTATION\n#include \"${arg_NAME}.h\"\n")
  configure_file("${source}.in" "${source}" COPYONLY)
  target_sources(${target} PRIVATE "${source}")
  target_compile_definitions(${target} PRIVATE ${upper}_IS_LINKED)
  target_include_directories(${target} PRIVATE "${folder}")
  # In Zephyr and ESP-IDF, the module or the component brings the library.
  get_property(is_provided GLOBAL PROPERTY QMOTE_IS_PROVIDED)
  if(NOT is_provided)
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES qmote::qmote)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<LINK_ONLY:qmote::qmote>)
  endif()
endfunction()

# Stands in for Zephyr's build system, with the commands that its manual gives a module.
cmake_minimum_required(VERSION 3.20)
project(zephyr C)

add_library(zephyr_interface INTERFACE)
function(zephyr_include_directories)
  target_include_directories(zephyr_interface INTERFACE ${ARGV})
endfunction()
function(zephyr_link_libraries)
  target_link_libraries(zephyr_interface INTERFACE ${ARGV})
endfunction()

add_library(app STATIC "${EXAMPLE}/main.c")
target_link_libraries(app PUBLIC zephyr_interface)
add_subdirectory("${MODULE}/zephyr" module)

add_executable(firmware "${EXAMPLE}/board.c")
target_link_libraries(firmware app)
target_link_options(firmware PRIVATE -nostartfiles "-T${EXAMPLE}/board.ld" -Wl,--gc-sections)

# What an application writes. The second model is quantized on the way, to test that options arrive.
qmote_add_model(app "${MODELS}/digits.onnx")
qmote_add_model(app "${MODELS}/digits_float.onnx" NAME calibrated
  OPTIONS --quantize static --samples "${MODELS}/digits_samples.npy")

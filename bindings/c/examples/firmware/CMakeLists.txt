cmake_minimum_required(VERSION 3.16)
project(firmware C)

find_package(qmote 0.1 REQUIRED)
add_executable(firmware main.c board.c)
qmote_add_model(firmware "${MODEL}" NAME digits)
target_link_options(firmware PRIVATE
  -nostartfiles "-T${CMAKE_CURRENT_SOURCE_DIR}/board.ld" -Wl,--gc-sections)

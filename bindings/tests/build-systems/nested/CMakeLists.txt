# A project whose target and whose model are in different folders.
cmake_minimum_required(VERSION 3.16)
project(nested C)

add_executable(firmware "${EXAMPLE}/main.c" "${EXAMPLE}/board.c")
target_link_options(firmware PRIVATE -nostartfiles "-T${EXAMPLE}/board.ld" -Wl,--gc-sections)
add_subdirectory(models)

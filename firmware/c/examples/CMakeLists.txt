# Two programs for each of three boards in QEMU. See docs/microcontrollers-c.md.
cmake_minimum_required(VERSION 3.21)
include(boards/toolchain.cmake)
project(examples LANGUAGES C)
set(KEYS "" CACHE FILEPATH "The C file that `kemtls device keys` wrote")
if(NOT KEYS)
    message(FATAL_ERROR "Set KEYS to the C file that `kemtls device keys` wrote")
endif()

add_subdirectory(.. kemtls)

add_library(common OBJECT link.c boards/string.c "${KEYS}")
target_link_libraries(common PUBLIC kemtls::micro)
target_include_directories(common PUBLIC .)
add_library(board OBJECT boards/qemu.c boards/${BOARD}.c)
target_link_options(board INTERFACE "-L${PROJECT_SOURCE_DIR}/boards" -T${BOARD}.ld)

foreach(program echo mqtt)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} common board gcc)
endforeach()

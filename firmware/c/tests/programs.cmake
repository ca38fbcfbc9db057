# The programs that `cargo xtask firmware` adds to the examples' project, as its
# CMAKE_PROJECT_examples_INCLUDE.
enable_language(CXX)
add_compile_options(-Werror)
add_link_options(LINKER:--fatal-warnings)
set(tests "${CMAKE_CURRENT_LIST_DIR}")

add_executable(interface "${tests}/interface.c" "${tests}/from_cpp.cpp")
add_executable(rotation "${tests}/rotation.c")
target_link_options(rotation PRIVATE LINKER:--wrap=board_connect,--wrap=board_send)
add_executable(hooks "${tests}/hooks.c" "${tests}/accelerator.c")
foreach(program interface rotation hooks)
    target_link_libraries(${program} common board gcc)
endforeach()

add_executable(traced "${tests}/traced.c")
target_link_libraries(traced common)
target_link_options(traced PRIVATE "-T${tests}/traced.ld")
# Each of the header's functions is searched for panics and counted in the flash, called or not.
file(READ "${tests}/../include/kemtls_micro.h" header)
string(REGEX MATCHALL "kemtls_micro_[a-z_]+\\(" functions "${header}")
list(TRANSFORM functions REPLACE "(.*)\\(" "LINKER:--undefined=\\1")
target_link_options(traced PRIVATE ${functions})

if(KEMTLS_MICRO_OWN_PORT)
    add_library(own_port STATIC "${tests}/own_port.c")
    target_include_directories(own_port PRIVATE "${tests}/../include")
    cmake_language(DEFER CALL target_link_libraries kemtls_micro INTERFACE own_port)
endif()

# Builds libkemtls.a and libkemtls.so with cargo, and installs them with kemtls.h and the files for
# pkg-config and CMake. See docs/c.md.
cmake_minimum_required(VERSION 3.16)

get_filename_component(checkout "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)
file(STRINGS "${checkout}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(kemtls VERSION ${version} DESCRIPTION "Post-quantum TLS 1.3 and KEMTLS" LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(KEMTLS_CARGO_FLAGS "" CACHE STRING "More flags for cargo, such as --no-default-features")
set(KEMTLS_ARCHIVE "" CACHE FILEPATH "A libkemtls_c.a that cargo has built already")
set(system_libraries m dl pthread)

set(archive "${KEMTLS_ARCHIVE}")
if(NOT archive)
    find_program(CARGO cargo)
    if(NOT CARGO)
        message(FATAL_ERROR "cargo is not on the PATH, and kemtls needs Rust to build")
    endif()
    set(archive "${checkout}/target/release/libkemtls_c.a")
    separate_arguments(flags UNIX_COMMAND "${KEMTLS_CARGO_FLAGS}")
    add_custom_target(cargo
        COMMAND "${CARGO}" build --locked --release --package kemtls-c --target-dir target ${flags}
        WORKING_DIRECTORY "${checkout}" BYPRODUCTS "${archive}" USES_TERMINAL VERBATIM)
endif()

# Rust's archive holds its standard library and AWS-LC, whose symbols would clash with those of
# another Rust library, such as libkemtls_pop_c.a. So it is joined into one object, in which only
# the header's functions are global. Stripping removes the references of the code that was dropped,
# and keeps the names of Rust's functions for profilers.
file(READ include/kemtls.h header)
string(REGEX MATCHALL "kemtls_[a-z_]+\\(" functions "${header}")
list(TRANSFORM functions REPLACE "\\(" "")
list(TRANSFORM functions PREPEND "--require-defined=" OUTPUT_VARIABLE roots)
list(TRANSFORM functions PREPEND "--keep-global-symbol=" OUTPUT_VARIABLE globals)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/kemtls.h)
add_custom_command(OUTPUT kemtls.o
    COMMAND "${CMAKE_LINKER}" --relocatable --gc-sections --force-group-allocation --strip-debug
        -z noexecstack ${roots} "${archive}" -o joined.o
    COMMAND "${CMAKE_OBJCOPY}" --remove-section=.llvmbc --remove-section=.llvmcmd ${globals}
        --strip-unneeded --wildcard --keep-symbol=_R* --keep-symbol=_ZN* joined.o kemtls.o
    DEPENDS "${archive}" include/kemtls.h BYPRODUCTS joined.o VERBATIM)
add_custom_target(object DEPENDS kemtls.o)
if(TARGET cargo)
    add_dependencies(object cargo)
endif()

add_library(kemtls SHARED kemtls.o)
add_library(static STATIC kemtls.o)
target_link_libraries(kemtls PRIVATE ${system_libraries})
target_link_libraries(static INTERFACE ${system_libraries})
# Threads run the library's destructors as they end, so it must stay mapped after dlclose.
target_link_options(kemtls PRIVATE "LINKER:--no-undefined,-z,nodelete,-z,relro,-z,now")
set_target_properties(kemtls PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
foreach(library kemtls static)
    add_dependencies(${library} object)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME kemtls LINKER_LANGUAGE C)
    target_include_directories(${library} INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()

install(TARGETS kemtls static EXPORT kemtls)
install(FILES include/kemtls.h TYPE INCLUDE)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/kemtls")
install(EXPORT kemtls NAMESPACE kemtls:: FILE kemtls-config.cmake DESTINATION "${package}")
write_basic_package_version_file(kemtls-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/kemtls-config-version.cmake" DESTINATION "${package}")

# The paths are relative to the .pc file, since `cmake --install --prefix` may come later.
file(RELATIVE_PATH headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM system_libraries PREPEND "-l" OUTPUT_VARIABLE system_flags)
list(JOIN system_flags " " system_flags)
function(install_pkg_config name libraries)
    configure_file(kemtls.pc.in ${name}.pc @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()
install_pkg_config(kemtls "-L\${libdir} -lkemtls")
install_pkg_config(kemtls-static "\${libdir}/libkemtls.a ${system_flags}")

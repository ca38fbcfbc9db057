# The target kemtls::micro, which cargo builds for the core that the C compiler's flags name. See
# docs/microcontrollers-c.md.
cmake_minimum_required(VERSION 3.21)
project(kemtls_micro LANGUAGES C)

option(KEMTLS_MICRO_HYBRID "Take MLKEM768-X25519 keys, the CA's default" ON)
option(KEMTLS_MICRO_BOARD_SHA256 "Use the board's SHA-256, and leave ours out" OFF)
option(KEMTLS_MICRO_BOARD_CIPHER "Use the board's cipher, and leave ours out" OFF)
option(KEMTLS_MICRO_OWN_PORT "Leave src/port.c out, for a program that has its own lock and panic" OFF)
set(KEMTLS_MICRO_TARGET "" CACHE STRING "Rust's name for the core, if the compiler's flags do not tell it")
set(KEMTLS_MICRO_RUST_SOURCE "" CACHE PATH "The folder `library` of rust-src, to build core without rustup")
set(KEMTLS_MICRO_CARGO_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")

find_program(CARGO cargo HINTS ENV CARGO_HOME "$ENV{HOME}/.cargo" PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH)
if(NOT CARGO)
    message(FATAL_ERROR "cargo is not on the PATH, and kemtls needs Rust to build")
endif()

# The library has no floating point, so on Arm one build serves both of its calling conventions.
set(target "${KEMTLS_MICRO_TARGET}")
if(NOT target)
    separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
    get_directory_property(options COMPILE_OPTIONS)
    list(FILTER options INCLUDE REGEX "^-(m|-target=)")
    if(CMAKE_C_COMPILER_TARGET)
        list(APPEND options "--target=${CMAKE_C_COMPILER_TARGET}")
    endif()
    execute_process(COMMAND "${CMAKE_C_COMPILER}" ${flags} ${options} -dM -E "${PROJECT_SOURCE_DIR}/src/port.c"
        -ffreestanding "-I${PROJECT_SOURCE_DIR}/include" OUTPUT_VARIABLE macros ERROR_QUIET)
    if(macros MATCHES "__ARM_ARCH_(6M|8M_BASE)__")
        set(target thumbv6m-none-eabi)
    elseif(macros MATCHES "__ARM_ARCH_7EM__" OR (macros MATCHES "__ARM_ARCH_8M_MAIN__" AND macros MATCHES "__ARM_FEATURE_DSP"))
        set(target thumbv7em-none-eabi)
    elseif(macros MATCHES "__ARM_ARCH_(7M|8M_MAIN)__")
        # The assembly for ARMv6-M has no long multiplication, whose time varies on a Cortex-M3.
        set(target thumbv6m-none-eabi)
    elseif(macros MATCHES "__riscv_xlen 32" AND macros MATCHES "__riscv_mul " AND macros MATCHES "__riscv_compressed"
            AND macros MATCHES "__riscv_float_abi_soft" AND NOT macros MATCHES "__riscv_32e")
        set(target riscv32imc-unknown-none-elf)
    else()
        message(FATAL_ERROR "CMAKE_C_FLAGS and add_compile_options name neither a Cortex-M nor RV32IMC with "
            "-mabi=ilp32. Set KEMTLS_MICRO_TARGET to Rust's name for the core, such as thumbv7em-none-eabi")
    endif()
endif()
message(STATUS "kemtls::micro is built for ${target}")

set(features "")
foreach(feature hybrid board-sha256 board-cipher)
    string(MAKE_C_IDENTIFIER "KEMTLS_MICRO_${feature}" option)
    string(TOUPPER ${option} option)
    if(${option})
        list(APPEND features --features ${feature})
    endif()
endforeach()

# Flags meant for the host's Rust would change the code whose timing is checked.
set(environment --unset=RUSTFLAGS --unset=CARGO_ENCODED_RUSTFLAGS)
set(build_core "")
if(KEMTLS_MICRO_RUST_SOURCE)
    list(APPEND environment RUSTC_BOOTSTRAP=1 "__CARGO_TESTS_ONLY_SRC_ROOT=${KEMTLS_MICRO_RUST_SOURCE}")
    set(build_core -Zbuild-std=core,alloc)
endif()
set(archive "${KEMTLS_MICRO_CARGO_DIR}/${target}/release/libkemtls_micro_c.a")
add_custom_target(kemtls_micro_cargo
    COMMAND "${CMAKE_COMMAND}" -E env ${environment} "${CARGO}" rustc --locked --release --crate-type=staticlib
        --package kemtls-micro-c --target ${target} --target-dir "${KEMTLS_MICRO_CARGO_DIR}" ${features} ${build_core}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${archive}" "${PROJECT_BINARY_DIR}/rust.a"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" BYPRODUCTS "${PROJECT_BINARY_DIR}/rust.a" USES_TERMINAL VERBATIM)

# Rust's archive has its own memcpy and arithmetic, which would clash with the program's or be
# replaced by them. So it is joined into one object, in which only the header's functions are
# global. Without its attributes, it suits any float ABI, size of enum and age of linker.
file(GLOB sources src/*.rs)
set(roots "")
set(globals "")
foreach(source ${sources})
    file(STRINGS "${source}" lines REGEX "extern \"C\" fn kemtls_micro_")
    string(REGEX MATCHALL "kemtls_micro_[a-z_]+" functions "${lines}")
    foreach(function ${functions})
        list(APPEND roots --undefined=${function})
        list(APPEND globals --keep-global-symbol=${function})
    endforeach()
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/kemtls_micro.h)
set(emulation armelf)
if(target MATCHES "^riscv")
    set(emulation elf32lriscv)
endif()
# Many toolchain files set CMAKE_LINKER to a compiler driver, which lacks these flags.
set(linker "${CMAKE_LINKER}")
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-prog-name=ld OUTPUT_VARIABLE linker
        OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
add_custom_command(OUTPUT kemtls_micro.o
    COMMAND "${linker}" -m ${emulation} --relocatable --gc-sections --strip-debug ${roots} rust.a -o joined.o
    COMMAND "${CMAKE_OBJCOPY}" ${globals} --remove-section=.ARM.attributes --remove-section=.riscv.attributes
        --remove-section=.llvmbc --remove-section=.llvmcmd --remove-section=.note.GNU-stack
        --remove-section=.ARM.exidx* --remove-section=.eh_frame
        --strip-unneeded --wildcard --keep-symbol=_R* --keep-symbol=_ZN* --keep-symbol=OUTLINED_*
        joined.o kemtls_micro.o
    DEPENDS "${PROJECT_BINARY_DIR}/rust.a" BYPRODUCTS joined.o VERBATIM)

add_library(kemtls_micro STATIC kemtls_micro.o)
set_target_properties(kemtls_micro PROPERTIES LINKER_LANGUAGE C)
if(NOT KEMTLS_MICRO_OWN_PORT)
    target_sources(kemtls_micro PRIVATE src/port.c)
endif()
add_dependencies(kemtls_micro kemtls_micro_cargo)
target_include_directories(kemtls_micro PUBLIC include)
target_compile_options(kemtls_micro PRIVATE -ffreestanding -fno-lto)
add_library(kemtls::micro ALIAS kemtls_micro)

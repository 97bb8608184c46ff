cmake_minimum_required(VERSION 3.25)
project(memwalk VERSION 0.1.0 LANGUAGES C CXX)

option(MEMWALK_WERROR "Treat compiler warnings in src/ as errors" OFF)
option(MEMWALK_UNITY "Compile files in batches: a first build is shorter, a rebuild longer" ON)
option(BUILD_TESTING "Build the unit tests" OFF)
option(MEMWALK_FUZZ "Build the libFuzzer program; the fuzz preset has the flags for it" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # libmemwalk is made of the same layers as the program
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/fast_tools.cmake)

# Messages name our files from the root, which also lets ccache share work between checkouts.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(absl REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET libzstd liblzma liblz4 zlib)
find_library(MEMWALK_LIBIBERTY libiberty.a REQUIRED)  # for Rust's symbols
target_compile_definitions(PkgConfig::compression INTERFACE ZLIB_CONST)

include(cmake/sdk.cmake)
add_subdirectory(runtime)
add_subdirectory(runtime/annotate)
add_subdirectory(src)
add_subdirectory(packaging)

# Sanitized code compiles in less than half the time at -Og, but its tight loops run half as fast.
# These layers have no loop over a target's words.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  foreach(layer launch report questions serve explore cli api)
    target_compile_options(memwalk_${layer} PRIVATE -Og)
  endforeach()
endif()

if(BUILD_TESTING OR MEMWALK_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

cmake_minimum_required(VERSION 3.21)
project(wootz LANGUAGES CXX)

option(WOOTZ_BUILD_TESTS "Build the C++ tests (needs GoogleTest)" OFF)
option(WOOTZ_BUILD_BENCHMARKS "Build the kernel benchmarks (needs Google Benchmark)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Only the vector routines gain from -O3, and ask for it themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# A product and a sum are fused only where the source says so: results do not depend on the compiler's mood.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

find_package(Threads REQUIRED)
include(cmake/Dependencies.cmake)
include(cmake/Shaders.cmake)

add_subdirectory(src)

if(WOOTZ_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
if(WOOTZ_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

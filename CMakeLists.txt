cmake_minimum_required(VERSION 3.21)

file(STRINGS python/wootz/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(wootz VERSION ${version} DESCRIPTION "Builds, trains, saves and runs models" LANGUAGES CXX)

option(WOOTZ_BUILD_PYTHON "Build the Python extension (needs Python's headers and nanobind)" OFF)
option(WOOTZ_BUILD_TESTS "Build the C++ tests (needs GoogleTest)" OFF)
option(WOOTZ_BUILD_BENCHMARKS "Build the kernel benchmarks (needs Google Benchmark)" OFF)
set(WOOTZ_SANITIZE "" CACHE STRING "Sanitizers for all the code, such as address,undefined")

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
if(WOOTZ_SANITIZE)
  # Instrumented code compiles as quickly with -Og as with -O0, and in half the time of -O1.
  add_compile_options(-fsanitize=${WOOTZ_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -Og -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${WOOTZ_SANITIZE})
else()
  set(WOOTZ_VECTOR_OPTIMIZATION -O3)
  set(WOOTZ_TEST_OPTIMIZATION -O1)
endif()

find_package(Threads REQUIRED)
include(cmake/CommonHeaders.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Exports.cmake)
include(cmake/Shaders.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

if(WOOTZ_BUILD_PYTHON)
  add_subdirectory(python/extension)
endif()
if(WOOTZ_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(examples EXCLUDE_FROM_ALL) # For the linter. The tests build them against an installed copy.
  endif()
endif()
if(WOOTZ_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

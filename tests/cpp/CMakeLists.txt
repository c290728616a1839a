enable_language(C)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
find_package(GTest REQUIRED)

# A test program from the sources in a folder, linked with the libraries that follow.
function(wootz_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc ${name}/*.c)
  add_executable(${name}_test ${sources} sanitizer_options.cc)
  target_include_directories(${name}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name}_test PRIVATE ${WOOTZ_TEST_OPTIMIZATION})
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  # In halves that can run side by side: a software GPU compiles its pipelines on one core.
  foreach(shard 0 1)
    add_test(NAME ${name}_${shard} COMMAND ${name}_test)
    set_tests_properties(${name}_${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

wootz_test(engine wootz_nn)
target_sources(engine_test PRIVATE surroundings.cc)
wootz_test(tensorflow wootz_tensorflow wootz::protozero)
target_compile_definitions(tensorflow_test PRIVATE WOOTZ_SEED_GRAPHS="${CMAKE_CURRENT_SOURCE_DIR}/tensorflow/graphs")
wootz_share_headers(TARGETS tensorflow_test MORE gmock/gmock.h)
wootz_share_headers(TARGETS engine_test MORE gtest/gtest.h)

# Programs that are linked as Debian's Python is. The sanitizer of leaks brings an allocator of its own.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT WOOTZ_SANITIZE)
  foreach(has_allocator 0 1)
    set(name isolation_${has_allocator})
    add_executable(${name} isolation_test.cc)
    set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON POSITION_INDEPENDENT_CODE OFF)
    target_compile_definitions(${name} PRIVATE WOOTZ_HAS_ALLOCATOR=${has_allocator})
    target_compile_options(${name} PRIVATE -fno-pie)
    target_link_options(${name} PRIVATE -no-pie $<${has_allocator}:-fsanitize=leak>)
    target_link_libraries(${name} PRIVATE GTest::gtest_main wootz_vulkan)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endif()

# The C API's tests run under the sanitizers. The code that handles a user's pointers and .wootz files is
# compiled again for that; the rest only with WOOTZ_SANITIZE, which instruments everything.
if(WOOTZ_SANITIZE)
  wootz_test(api wootz_api)
else()
  set(sanitize -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_library(wootz_sanitized STATIC)
  foreach(layer wootz_api wootz_formats wootz_linalg)
    get_target_property(sources ${layer} SOURCES)
    list(FILTER sources EXCLUDE REGEX "linalg/factorizations|formats/onnx/")
    target_sources(wootz_sanitized PRIVATE ${sources})
    target_include_directories(wootz_sanitized PRIVATE $<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>)
    target_compile_definitions(wootz_sanitized PRIVATE $<TARGET_PROPERTY:${layer},COMPILE_DEFINITIONS>)
  endforeach()
  set_target_properties(wootz_sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # The linter has seen them.
  target_include_directories(wootz_sanitized INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(wootz_sanitized PUBLIC ${sanitize} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  target_link_options(wootz_sanitized INTERFACE ${sanitize})
  target_link_libraries(wootz_sanitized PUBLIC wootz_linalg wootz_formats wootz::protozero)
  wootz_test(api wootz_sanitized)
  # Instrumented code takes three times as long to optimise as to compile, and little time is spent in it.
  target_compile_options(wootz_sanitized PRIVATE -O0)
  target_compile_options(api_test PRIVATE -O0)
  wootz_share_headers(TARGETS wootz_sanitized)
endif()
target_sources(api_test PRIVATE surroundings.cc)
wootz_share_headers(TARGETS api_test MORE gmock/gmock.h)
target_link_libraries(api_test PRIVATE wootz::protozero)
target_compile_definitions(api_test PRIVATE WOOTZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# The shaders of the tests' custom ops, as lists of words to include.
file(GLOB shaders CONFIGURE_DEPENDS api/shaders/*.comp)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/shaders")
foreach(shader IN LISTS shaders)
  get_filename_component(name "${shader}" NAME_WE)
  set(words "${CMAKE_CURRENT_BINARY_DIR}/shaders/${name}.inc")
  add_custom_command(
    OUTPUT "${words}"
    COMMAND "${WOOTZ_GLSLANG}" --quiet -V --target-env vulkan1.1 -x -o "${words}" "${shader}"
    DEPENDS "${shader}"
    VERBATIM)
  target_sources(api_test PRIVATE "${words}")
endforeach()
target_include_directories(api_test PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

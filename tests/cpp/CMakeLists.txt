find_package(GTest REQUIRED)

# A test program from the sources in a folder, linked with the libraries that follow.
function(wootz_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name}_test PRIVATE -O1)
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  # In halves that can run side by side: a software GPU compiles its pipelines on one core.
  foreach(shard 0 1)
    add_test(NAME ${name}_${shard} COMMAND ${name}_test)
    set_tests_properties(${name}_${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

wootz_test(engine wootz_runtime)
wootz_test(tensorflow wootz_tensorflow)

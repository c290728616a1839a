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
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

wootz_test(engine wootz_runtime)
wootz_test(tensorflow wootz_tensorflow)

find_package(benchmark REQUIRED)

add_library(wootz_cases OBJECT cases.cc)
target_link_libraries(wootz_cases PUBLIC wootz_runtime)

add_executable(wootz_kernels kernels.cc)
target_link_libraries(wootz_kernels PRIVATE wootz_cases benchmark::benchmark)

# It is carried to machines with a GPU, and needs nothing of them but the C library and a Vulkan driver.
add_executable(wootz_gpu gpu.cc)
target_link_libraries(wootz_gpu PRIVATE wootz_cases wootz_tensorflow)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(wootz_gpu PRIVATE -static-libstdc++ -static-libgcc)
endif()

# It uses the shared library, as a user's program does.
find_package(ZLIB REQUIRED)
add_executable(wootz_native native.cc)
target_link_libraries(wootz_native PRIVATE wootz ZLIB::ZLIB)

add_executable(wootz_large_graphs large_graphs/main.cc large_graphs/compiling.cc large_graphs/rewriting.cc)
target_link_libraries(wootz_large_graphs PRIVATE wootz_tensorflow)

find_package(benchmark REQUIRED)

add_executable(wootz_kernels kernels.cc)
target_link_libraries(wootz_kernels PRIVATE wootz_runtime benchmark::benchmark)

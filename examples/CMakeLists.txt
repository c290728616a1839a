# cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.21)
project(wootz_examples LANGUAGES C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

if(NOT TARGET wootz::wootz)
  find_package(wootz 0.1 REQUIRED)
endif()
find_package(ZLIB REQUIRED)

foreach(source price_options.cc run_model.c train_mnist.cc train_prices.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE wootz::wootz)
endforeach()
target_link_libraries(train_mnist PRIVATE ZLIB::ZLIB)

# A static library for each layer, from the sources in its folder, with the layers that it may use.
function(wootz_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc ${name}/ops/*.cc ${name}/kernels/*.cc)
  add_library(wootz_${name} STATIC ${sources})
  target_include_directories(wootz_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(wootz_${name} PUBLIC ${ARGN})
endfunction()

wootz_layer(base Threads::Threads)
wootz_layer(ir wootz_base)
wootz_layer(passes wootz_ir)
wootz_layer(cpu wootz_ir)
wootz_layer(runtime wootz_passes wootz_cpu)

add_subdirectory(tensorflow)

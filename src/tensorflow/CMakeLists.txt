# The plugin, as a static library that tests can link.
file(GLOB sources CONFIGURE_DEPENDS *.cc rules/*.cc binding/*.cc)
add_library(wootz_tensorflow STATIC ${sources})
target_link_libraries(wootz_tensorflow PUBLIC wootz_nn PRIVATE wootz::protozero ${CMAKE_DL_LIBS})

add_library(wootz_plugin SHARED exports/stub.cc)
target_include_directories(wootz_plugin PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(wootz_plugin PRIVATE WOOTZ_LIBRARY="$<TARGET_FILE_NAME:wootz>")
target_link_libraries(wootz_plugin PRIVATE ${CMAKE_DL_LIBS})
wootz_export_only(wootz_plugin TF_InitGraph)

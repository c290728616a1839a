# The plugin, as a static library that tests can link.
file(GLOB sources CONFIGURE_DEPENDS *.cc rules/*.cc binding/*.cc)
add_library(wootz_tensorflow STATIC ${sources})
target_link_libraries(wootz_tensorflow PUBLIC wootz_runtime PRIVATE wootz::protozero ${CMAKE_DL_LIBS})

# A library that exports only the symbols that match the patterns. Hidden visibility is not enough: it spares
# the standard library's templates, which could then be mixed with TensorFlow's copies.
function(wootz_export_only target)
  set(list "${CMAKE_CURRENT_BINARY_DIR}/${target}.exports")
  if(APPLE)
    list(JOIN ARGN "\n_" patterns)
    file(CONFIGURE OUTPUT "${list}" CONTENT "_${patterns}\n")
    target_link_options(${target} PRIVATE "LINKER:-exported_symbols_list,${list}" LINKER:-dead_strip)
  else()
    list(JOIN ARGN "; " patterns)
    file(CONFIGURE OUTPUT "${list}" CONTENT "{ global: ${patterns}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${list}" LINKER:--no-undefined)
  endif()
endfunction()

add_library(wootz SHARED exports/library.cc)
target_link_libraries(wootz PRIVATE wootz_tensorflow)
wootz_export_only(wootz "wootz_*")

add_library(wootz_plugin SHARED exports/stub.cc)
target_include_directories(wootz_plugin PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(wootz_plugin PRIVATE WOOTZ_LIBRARY="$<TARGET_FILE_NAME:wootz>")
target_link_libraries(wootz_plugin PRIVATE ${CMAKE_DL_LIBS})
wootz_export_only(wootz_plugin TF_InitGraph)

install(TARGETS wootz LIBRARY DESTINATION wootz)
install(TARGETS wootz_plugin LIBRARY DESTINATION tensorflow-plugins)

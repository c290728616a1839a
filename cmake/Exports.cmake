include_guard(GLOBAL)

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

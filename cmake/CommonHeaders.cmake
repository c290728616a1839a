# Parsing the standard library is a third of a build's time, so GCC does it once.
include_guard(GLOBAL)

set(WOOTZ_COMMON_HEADERS
    algorithm array atomic cmath condition_variable filesystem map memory mutex numeric optional set span
    sstream string thread variant vector)

# Without the first, ccache keeps nothing that a precompiled header went into. Without the second, it hashes
# that header again for each source.
if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER
       env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime CCACHE_INODECACHE=1)
endif()

# Precompiles the common headers, and MORE, for TARGETS, which must have the same flags. The first does the work.
function(wootz_share_headers)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "TARGETS;MORE")
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    return()
  endif()
  foreach(target IN LISTS arg_TARGETS)
    target_compile_options(${target} PRIVATE -fpch-preprocess)
  endforeach()
  list(POP_FRONT arg_TARGETS first)
  foreach(header IN LISTS WOOTZ_COMMON_HEADERS arg_MORE)
    target_precompile_headers(${first} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
  foreach(target IN LISTS arg_TARGETS)
    target_precompile_headers(${target} REUSE_FROM ${first})
  endforeach()
endfunction()
